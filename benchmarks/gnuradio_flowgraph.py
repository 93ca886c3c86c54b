"""A PACF front end made of stock GNU Radio blocks. Run it with the Python that has `gnuradio`.

It takes a raw ci16 file, and prints the MS/s at which it got through it. Power spectra are summed
over a dwell before the second transform, which is GNU Radio's fastest way to a PACF. There is no
whitening, envelope, network, tracking or transport.
"""

import sys
import time
from pathlib import Path

from gnuradio import blocks, fft, gr

WINDOW = 1 << 18
WINDOWS_PER_DWELL = 19  # 100 ms at 50 MS/s
LAGS_PER_BIN = WINDOW // 512  # pools the positive lags to 256 bins


def megasamples_per_second(capture: Path) -> float:
    spectra = [
        blocks.file_source(gr.sizeof_short, str(capture)),
        blocks.interleaved_short_to_complex(),
        blocks.stream_to_vector(gr.sizeof_gr_complex, WINDOW),
        fft.fft_vcc(WINDOW, forward=True, window=[]),
        blocks.complex_to_mag_squared(WINDOW),
        blocks.integrate_ff(WINDOWS_PER_DWELL, WINDOW),
    ]
    lags = [fft.fft_vfc(WINDOW, forward=True, window=[]), blocks.complex_to_mag_squared(WINDOW)]
    pooling = [
        blocks.vector_to_stream(gr.sizeof_float * LAGS_PER_BIN, WINDOW // LAGS_PER_BIN),
        blocks.max_ff(LAGS_PER_BIN),
        blocks.nlog10_ff(10),
        blocks.null_sink(gr.sizeof_float),
    ]
    graph = gr.top_block()
    graph.connect(*spectra, *lags, *pooling)
    began = time.perf_counter()  # after the transforms have been planned
    graph.run()
    return capture.stat().st_size / 4e6 / (time.perf_counter() - began)


if __name__ == "__main__":
    print(megasamples_per_second(Path(sys.argv[1])))
