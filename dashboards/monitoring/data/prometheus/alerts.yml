# RUN stands for the run folder and AGENT for the agent's name. A name is never put into a command for you.
groups:
  - name: markethall
    rules:
      # A run that ends in good order waits to be scraped once more, and leaves run_active at 0.
      - alert: MarkethallCoordinatorDown
        expr: |
          up{job="markethall"} == 0
          and on (job, instance) last_over_time(markethall_run_active[1d]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The run at {{ $labels.instance }} went silent without ending.
          action: >-
            See `markethall status RUN`. If it says crashed, give the same `markethall run` command again:
            only the calls that were in flight are paid twice. If it says live, the process is frozen or
            Prometheus cannot reach it.

      # The endpoint has a thread of its own, so it answers even when the coordinator's loop does not turn.
      - alert: MarkethallCoordinatorStuck
        expr: |
          markethall_coordinator_age_seconds > 15 * 60
            and on (job, instance) markethall_run_phase{phase="starting"} == 1
          or markethall_coordinator_age_seconds > 2 * 60
            and on (job, instance) markethall_run_phase{phase=~"running|draining"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} is alive but does nothing.
          action: >-
            Check that the run folder's disk and the Ray head answer. If it stays so, end the process
            (`kill -9` is safe) and give the same `markethall run` command again.

      # A task's tests may run for 30 minutes with no step to show. Holding an agent by order is no stall.
      - alert: MarkethallRunStalled
        expr: |
          markethall_progress_age_seconds > 30 * 60
          and on (job, instance) markethall_run_active == 1
          unless on (job, instance) markethall_coordinator_age_seconds > 2 * 60
          unless on (job, instance) (
            markethall_agent_paused{cause="operator"} == 1
            unless on (job, instance) markethall_trials{state="running"} > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No trial at {{ $labels.instance }} has taken a step for over half an hour.
          action: >-
            See `markethall status RUN` and the end of RUN/events.jsonl for what it waits on: an endpoint,
            an image or a node. `markethall control RUN --stop`, then the same `markethall run` command,
            starts the trials again from their journals.

      # The run is gone by the time this is read, so it looks back. Ctrl-C, --stop and --limit do not count.
      - alert: MarkethallRunStoppedEarly
        expr: last_over_time(markethall_run_stopped{cause!~"interrupted|operator|other"}[1d]) == 1
        labels: {severity: warning}
        annotations:
          summary: "The run at {{ $labels.instance }} stopped itself with work left: {{ $labels.cause }}."
          action: >-
            `markethall status RUN` says what to put right. Then give the same `markethall run` command again.

      - alert: MarkethallTrialErrorRate
        expr: |
          increase(markethall_trial_errors_total[30m]) >= 3
          and increase(markethall_trial_errors_total[30m]) > ignoring (state)
            delta(markethall_trials{state="scored"}[30m]) / 9
          and on (job, instance) markethall_run_active == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the recent trials of {{ $labels.agent }} errored.
          action: >-
            `markethall status RUN` groups the errors by cause. `markethall control RUN --pause AGENT` stops
            the spending while you look. A resume tries errored trials again.

      # Throttling is no error: the limiter slows down, and pauses the agent if it goes on.
      - alert: MarkethallCallErrorRate
        expr: |
          sum without (outcome) (increase(markethall_calls_total{outcome!~"answered|throttled"}[10m])) >= 10
          > sum without (outcome) (increase(markethall_calls_total{outcome!="throttled"}[10m])) / 5
          and on (job, instance) markethall_run_active == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the recent calls of {{ $labels.agent }} failed.
          action: >-
            Check its endpoint. Calls that are cut off are charged at their worst case, so during an outage
            use `markethall control RUN --pause AGENT`, and `--resume AGENT` after it.

      - alert: MarkethallBudgetNearlySpent
        expr: |
          (
            markethall_run_cost_usd_total / markethall_run_budget_usd
            or markethall_cost_usd_total / markethall_agent_budget_usd
          ) >= 0.9
          and on (job, instance) markethall_run_active == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ or $labels.agent "The run" }} has spent {{ $value | humanizePercentage }} of its cap.
          action: >-
            To go on, raise the cap with `markethall control RUN --usd DOLLARS` (add `--agent AGENT` for an
            agent's own) and in the sweep file. Otherwise it stops at the cap, and can be resumed.

      - alert: MarkethallAgentPaused
        expr: |
          markethall_agent_paused{cause!="operator"} == 1
          and on (job, instance) markethall_run_active == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} is paused: {{ $labels.cause }}."
          action: >-
            `markethall status RUN` gives the reason in full. Put it right, then
            `markethall control RUN --resume AGENT`. A new key needs the run to be stopped and started again.

      - alert: MarkethallWorkerLost
        expr: |
          increase(markethall_workers_lost_total[15m]) > 0
          and on (job, instance) markethall_run_active == 1
        labels: {severity: warning}
        annotations:
          summary: The run at {{ $labels.instance }} lost a worker.
          action: >-
            Its trials go on elsewhere from their journals. If it recurs, the worker_lost lines of
            RUN/events.jsonl name the node: check its memory and network, or take it out.

      # Both come before the run's own limits: cluster.min_free_store_mb and cluster.min_free_disk_gb.
      - alert: MarkethallDiskLow
        expr: |
          (markethall_store_free_bytes < 2e9 or markethall_docker_free_bytes < 10e9)
          and on (job, instance) markethall_run_active == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.node }}Docker on {{ . }}{{ else }}The run folder{{ end }} has
            {{ $value | humanize }}B of disk left.
          action: >-
            Free some disk; on a node, lowering cluster.image_cache_gb keeps fewer images. A full node
            starts no sandboxes, and a full run folder stops the run, which can be resumed.
