# `page` means that radars may be going unseen or unrecorded now. `warn` can wait for the morning.
groups:
  - name: lpiwatch
    rules:
      - alert: LpiwatchDown
        expr: up{job="lpiwatch"} == 0 or absent(up{job="lpiwatch"})
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Prometheus cannot read lpiwatch {{ $labels.instance }}
          what_to_do: Read the service's last log line. If it is running, check the route and the token.

      - alert: LpiwatchStuck
        expr: lpiwatch_report_age_seconds > 15
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The supervisor for {{ $labels.receiver }} has stopped reporting
          what_to_do: Restart the service, and check the machine for a shortage of memory.

      - alert: LpiwatchJournalFailing
        expr: >-
          lpiwatch_journal_failing == 1
          or increase(lpiwatch_journal_dropped_records_total[5m]) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The journal of {{ $labels.receiver }} is not being written
          what_to_do: Free disk space. Do not restart, since waiting records are held in memory.

      - alert: LpiwatchReceiverSilent
        expr: lpiwatch_last_block_age_seconds > 15
        for: 30s
        labels: {severity: page}
        annotations:
          summary: No samples are arriving from {{ $labels.receiver }}
          what_to_do: Check the radio, its sender and the link. The service reconnects by itself.

      - alert: LpiwatchSamplesLost
        expr: >-
          rate(lpiwatch_samples_lost_total[5m])
          > ignoring(reason) group_left 0.001 * rate(lpiwatch_samples_processed_total[5m])
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.receiver }} is losing over 0.1 % of its samples ({{ $labels.reason }})"
          what_to_do: For overload, add cores or lower the rate. For fault, read the log. Otherwise check the radio and the link.

      - alert: LpiwatchFallingBehind
        expr: >-
          avg_over_time(lpiwatch_headroom_ratio[2m]) < 0.1
          or avg_over_time(lpiwatch_behind_seconds[2m]) > 0.5
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.receiver }} can hardly keep up with its samples"
          what_to_do: Add cores and --workers, lower the rate, or move other work off the machine.

      - alert: LpiwatchWorkersRestarting
        expr: sum without(stage) (increase(lpiwatch_worker_restarts_total[15m])) > 1.5
        labels: {severity: warn}
        annotations:
          summary: Stages of {{ $labels.receiver }} keep being replaced
          what_to_do: The log names the stage and the cause. Look for out-of-memory kills.

      - alert: LpiwatchNoiseFloorJumped
        expr: >-
          abs(avg_over_time(lpiwatch_noise_floor_dbfs[2m])
          - avg_over_time(lpiwatch_noise_floor_dbfs[1h] offset 10m)) > 3
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: The noise floor of {{ $labels.receiver }} has moved by over 3 dB
          what_to_do: If it rose, look for interference or a gain change. If it fell, check the antenna, cable and amplifier.

      # One quiet dwell in 100 should score this high. It takes 1,000 of them to judge.
      - alert: LpiwatchCalibrationDrifted
        expr: >-
          rate(lpiwatch_quiet_score_probability_bucket{le="0.01"}[30m])
          > ignoring(le) 0.05 * rate(lpiwatch_quiet_score_probability_count[30m])
          and ignoring(le) increase(lpiwatch_quiet_score_probability_count[30m]) > 1000
        for: 30m
        labels: {severity: warn}
        annotations:
          summary: Scores at {{ $labels.receiver }} run above the calibration, so expect more false alarms
          what_to_do: Look in the console for a radar just under the threshold. If there is none, record the site and run lpiwatch calibrate.
