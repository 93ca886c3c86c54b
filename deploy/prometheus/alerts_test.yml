# Run with: promtool test rules alerts_test.yml
# Each case looks twice: before its alert should fire, and after.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: a minute without an answer; one missed scrape is not
    interval: 1m
    input_series:
      - {series: 'up{job="lpiwatch",instance="a"}', values: '1 0 1 1 0x10'}
    alert_rule_test:
      - {alertname: LpiwatchDown, eval_time: 3m, exp_alerts: []}
      - alertname: LpiwatchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, job: lpiwatch, instance: a}
            exp_annotations:
              summary: Prometheus cannot read lpiwatch a
              what_to_do: Read the service's last log line. If it is running, check the route and the token.

  - name: a supervisor that stops reporting
    interval: 1m
    input_series:
      - {series: 'lpiwatch_report_age_seconds{receiver="a"}', values: '1x4 60+60x10'}
    alert_rule_test:
      - {alertname: LpiwatchStuck, eval_time: 4m, exp_alerts: []}
      - alertname: LpiwatchStuck
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a}
            exp_annotations:
              summary: The supervisor for a has stopped reporting
              what_to_do: Restart the service, and check the machine for a shortage of memory.

  - name: a journal that cannot be written
    interval: 1m
    input_series:
      - {series: 'lpiwatch_journal_failing{receiver="a"}', values: '0x4 1x10'}
    alert_rule_test:
      - {alertname: LpiwatchJournalFailing, eval_time: 4m, exp_alerts: []}
      - alertname: LpiwatchJournalFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a}
            exp_annotations:
              summary: The journal of a is not being written
              what_to_do: Free disk space. Do not restart, since waiting records are held in memory.

  - name: a journal that has dropped records
    interval: 1m
    input_series:
      - {series: 'lpiwatch_journal_dropped_records_total{receiver="a"}', values: '0x4 9x10'}
    alert_rule_test:
      - {alertname: LpiwatchJournalFailing, eval_time: 4m, exp_alerts: []}
      - alertname: LpiwatchJournalFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a}
            exp_annotations:
              summary: The journal of a is not being written
              what_to_do: Free disk space. Do not restart, since waiting records are held in memory.

  - name: a receiver that stops
    interval: 1m
    input_series:
      - {series: 'lpiwatch_last_block_age_seconds{receiver="a"}', values: '0.1x4 60+60x10'}
    alert_rule_test:
      - {alertname: LpiwatchReceiverSilent, eval_time: 4m, exp_alerts: []}
      - alertname: LpiwatchReceiverSilent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a}
            exp_annotations:
              summary: No samples are arriving from a
              what_to_do: Check the radio, its sender and the link. The service reconnects by itself.

  - name: a loss of 0.01 %, and then of 5 %
    interval: 1m
    input_series:
      - {series: 'lpiwatch_samples_processed_total{receiver="a"}', values: '0+1000000x20'}
      - {series: 'lpiwatch_samples_lost_total{receiver="a",reason="overload"}', values: '0+100x10 51000+50000x9'}
      - {series: 'lpiwatch_samples_lost_total{receiver="a",reason="fault"}', values: '0x20'}
    alert_rule_test:
      - {alertname: LpiwatchSamplesLost, eval_time: 10m, exp_alerts: []}
      - alertname: LpiwatchSamplesLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a, reason: overload}
            exp_annotations:
              summary: a is losing over 0.1 % of its samples (overload)
              what_to_do: For overload, add cores or lower the rate. For fault, read the log. Otherwise check the radio and the link.

  - name: every sample lost
    interval: 1m
    input_series:
      - {series: 'lpiwatch_samples_processed_total{receiver="a"}', values: '0x20'}
      - {series: 'lpiwatch_samples_lost_total{receiver="a",reason="invalid"}', values: '0x10 1000+1000x9'}
    alert_rule_test:
      - {alertname: LpiwatchSamplesLost, eval_time: 10m, exp_alerts: []}
      - alertname: LpiwatchSamplesLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, receiver: a, reason: invalid}
            exp_annotations:
              summary: a is losing over 0.1 % of its samples (invalid)
              what_to_do: For overload, add cores or lower the rate. For fault, read the log. Otherwise check the radio and the link.

  - name: headroom that runs out
    interval: 1m
    input_series:
      - {series: 'lpiwatch_headroom_ratio{receiver="a"}', values: '0.5x10 0.02x15'}
    alert_rule_test:
      - {alertname: LpiwatchFallingBehind, eval_time: 12m, exp_alerts: []}
      - alertname: LpiwatchFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: a}
            exp_annotations:
              summary: a can hardly keep up with its samples
              what_to_do: Add cores and --workers, lower the rate, or move other work off the machine.

  - name: dwells that wait
    interval: 1m
    input_series:
      - {series: 'lpiwatch_behind_seconds{receiver="a"}', values: '0.05x10 0.9x15'}
    alert_rule_test:
      - {alertname: LpiwatchFallingBehind, eval_time: 12m, exp_alerts: []}
      - alertname: LpiwatchFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: a}
            exp_annotations:
              summary: a can hardly keep up with its samples
              what_to_do: Add cores and --workers, lower the rate, or move other work off the machine.

  - name: one restart, and then another stage's
    interval: 1m
    input_series:
      - {series: 'lpiwatch_worker_restarts_total{receiver="a",stage="pacf"}', values: '0x20 1x20'}
      - {series: 'lpiwatch_worker_restarts_total{receiver="a",stage="asp"}', values: '0x26 1x14'}
    alert_rule_test:
      - {alertname: LpiwatchWorkersRestarting, eval_time: 25m, exp_alerts: []}
      - alertname: LpiwatchWorkersRestarting
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: a}
            exp_annotations:
              summary: Stages of a keep being replaced
              what_to_do: The log names the stage and the cause. Look for out-of-memory kills.

  - name: a rise of 1 dB, and then a fall of 10
    interval: 1m
    input_series:
      - {series: 'lpiwatch_noise_floor_dbfs{receiver="a"}', values: '-40x60 -39x19 -50x20'}
    alert_rule_test:
      - {alertname: LpiwatchNoiseFloorJumped, eval_time: 79m, exp_alerts: []}
      - alertname: LpiwatchNoiseFloorJumped
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: a}
            exp_annotations:
              summary: The noise floor of a has moved by over 3 dB
              what_to_do: If it rose, look for interference or a gain change. If it fell, check the antenna, cable and amplifier.

  - name: 1 % of high scores, and then 30 %; b has too few quiet dwells to judge
    interval: 1m
    input_series:
      - {series: 'lpiwatch_quiet_score_probability_count{receiver="a"}', values: '0+600x150'}
      - {series: 'lpiwatch_quiet_score_probability_bucket{receiver="a",le="0.01"}', values: '0+6x70 600+180x79'}
      - {series: 'lpiwatch_quiet_score_probability_count{receiver="b"}', values: '0+2x150'}
      - {series: 'lpiwatch_quiet_score_probability_bucket{receiver="b",le="0.01"}', values: '0+2x150'}
    alert_rule_test:
      - {alertname: LpiwatchCalibrationDrifted, eval_time: 70m, exp_alerts: []}
      - alertname: LpiwatchCalibrationDrifted
        eval_time: 120m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: a}
            exp_annotations:
              summary: Scores at a run above the calibration, so expect more false alarms
              what_to_do: Look in the console for a radar just under the threshold. If there is none, record the site and run lpiwatch calibrate.
