# For `promtool test rules`. Each rule has series that raise it, beside some that must not.
rule_files: [../../../etc/prometheus/placement-alerts.yaml]
tests:
  - name: the service
    interval: 1m
    input_series:
      - {series: 'up{job="placement", instance="a"}', values: 0x20}
      - {series: 'up{job="placement", instance="b"}', values: 1x20}
      - {series: 'up{job="other", instance="c"}', values: 0x20}
      - {series: 'placement_database_up{instance="b"}', values: 0x20}
      - {series: 'placement_database_up{instance="d"}', values: 1x20}
      - {series: 'placement_requests_total{status="200"}', values: 0+90x20}
      - {series: 'placement_requests_total{status="503"}', values: 0x5 10+10x14}
      - {series: 'placement_metrics_misconfigured{option="request", name="gpu"}', values: 1x20}
      - {series: 'placement_metrics_misconfigured{option="label_keys", name="zone"}', values: 0x20}
    alert_rule_test:
      - {alertname: PlacementDown, eval_time: 1m}
      - alertname: PlacementDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: placement, instance: a}
            exp_annotations: {summary: a cannot be scraped.}
      - alertname: PlacementDatabaseDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: b cannot read its database. GET /healthcheck gives the cause.}
      - {alertname: PlacementFailing, eval_time: 7m}
      - alertname: PlacementFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 10% of requests fail.}
      - alertname: PlacementMetricsMisconfigured
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, option: request, name: gpu}
            exp_annotations: {summary: "[metrics] request: gpu names something that the fleet lacks."}
  - name: room, which two servers report
    interval: 1m
    input_series:
      - {series: 'placement_fleet_free{instance="a", resource_class="VCPU"}', values: 6x40}
      - {series: 'placement_fleet_free{instance="b", resource_class="VCPU"}', values: 6x40}
      - {series: 'placement_fleet_capacity{instance="a", resource_class="VCPU"}', values: 100x40}
      - {series: 'placement_fleet_capacity{instance="b", resource_class="VCPU"}', values: 100x40}
      - {series: 'placement_fleet_free{instance="a", resource_class="PGPU"}', values: 0x40}
      - {series: 'placement_fleet_capacity{instance="a", resource_class="PGPU"}', values: 0x40}
      - {series: 'placement_label_free{key="zone", value="a", resource_class="VCPU"}', values: 1x40}
      - {series: 'placement_label_capacity{key="zone", value="a", resource_class="VCPU"}', values: 50x40}
      - {series: 'placement_label_free{key="zone", value="b", resource_class="VCPU"}', values: 5x40}
      - {series: 'placement_label_capacity{key="zone", value="b", resource_class="VCPU"}', values: 50x40}
      - {series: 'placement_label_free{key="rack", value="r", resource_class="VCPU"}', values: 0x40}
      - {series: 'placement_label_capacity{key="rack", value="r", resource_class="VCPU"}', values: 10x40}
      - {series: 'placement_fits{instance="a", request="gpu"}', values: 0x40}
      - {series: 'placement_fits{instance="b", request="gpu"}', values: 0x40}
      - {series: 'placement_fits{instance="a", request="small"}', values: 1x40}
    alert_rule_test:
      - {alertname: PlacementLowOnRoom, eval_time: 29m}
      - alertname: PlacementLowOnRoom
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, resource_class: VCPU}
            exp_annotations: {summary: 6% of the fleet's VCPU is free.}
      - alertname: PlacementZoneLowOnRoom
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, value: a, resource_class: VCPU}
            exp_annotations: {summary: 2% of the VCPU in zone a is free.}
      - alertname: PlacementRequestDoesNotFit
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, request: gpu}
            exp_annotations: {summary: No room was found for the request gpu. placement explain says why.}
  - name: cordons, leases and groups
    interval: 1m
    input_series:
      - {series: placement_cordoned_hosts, values: 2x1450}
      - {series: 'placement_expired_leases_total{instance="a"}', values: 0+0.5x60}
      - {series: 'placement_expired_leases_total{instance="b"}', values: 0x20 0+0.5x39}
      - {series: 'placement_node_group_missing_members{uuid="1", name="db"}', values: 2x20}
      - {series: 'placement_node_group_violations{uuid="1", name="db"}', values: 0x20}
      - {series: 'placement_node_group_missing_members{uuid="2", name="web"}', values: 0x20}
      - {series: 'placement_node_group_violations{uuid="2", name="web"}', values: 1x20}
    alert_rule_test:
      - {alertname: PlacementHostsStayCordoned, eval_time: 23h}
      - alertname: PlacementHostsStayCordoned
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Some host has been cordoned at all times for a day. placement cordon list shows those that are.
      - {alertname: PlacementLeasesExpiring, eval_time: 20m}
      - alertname: PlacementLeasesExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than 10 leases ran out in 15 minutes: their holders died, or cannot renew."}
      - alertname: PlacementGroupMissingMembers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, uuid: "1", name: db}
            exp_annotations: {summary: The node group db lacks 2 of its members.}
      - alertname: PlacementGroupBreaksRules
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, uuid: "2", name: web}
            exp_annotations: {summary: The node group web breaks 1 of its rules.}
  - interval: 1m
    input_series:
      - {series: 'placement_oldest_waiting_seconds{project="vision"}', values: 85000+60x60}
      - {series: 'placement_held_room{resource_class="PGPU"}', values: 16x370}
      - {series: 'placement_held_room{resource_class="VCPU"}', values: 16x370}
      - {series: 'placement_fleet_capacity{resource_class="PGPU"}', values: 64x370}
      - {series: 'placement_fleet_capacity{resource_class="VCPU"}', values: 640x370}
      - {series: 'placement_quota_used{project="vision", resource_class="PGPU"}', values: 10x70}
      - {series: 'placement_quota_limit{project="vision", resource_class="PGPU"}', values: 8x70}
      - {series: 'placement_quota_used{project="speech", resource_class="PGPU"}', values: 8x70}
      - {series: 'placement_quota_limit{project="speech", resource_class="PGPU"}', values: 8x70}
      - {series: 'placement_preemptions_total{instance="a"}', values: 0+0.5x120}
      - {series: 'placement_preemptions_total{instance="b"}', values: 0x60 0+0.5x59}
    alert_rule_test:
      - {alertname: PlacementJobWaitsLong, eval_time: 20m}
      - alertname: PlacementJobWaitsLong
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, project: vision}
            exp_annotations:
              summary: A job of the project vision has waited for more than a day. placement queue says why.
      - {alertname: PlacementRoomStaysHeld, eval_time: 5h}
      - alertname: PlacementRoomStaysHeld
        eval_time: 6h5m
        exp_alerts:
          - exp_labels: {severity: warning, resource_class: PGPU}
            exp_annotations: {summary: "25% of the fleet's PGPU is idle, and held for waiting jobs."}
      - alertname: PlacementProjectOverQuota
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, project: vision, resource_class: PGPU}
            exp_annotations: {summary: The project vision holds 2 PGPU more than its limit.}
      - {alertname: PlacementPreemptingOften, eval_time: 60m}
      - alertname: PlacementPreemptingOften
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than 50 jobs were preempted in an hour. placement events --kind job.preempted lists them.
