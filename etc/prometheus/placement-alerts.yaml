# Alert rules for Prometheus: list this file under rule_files. They expect the scrape job to be named placement.
# Every server reports the same fleet, so its gauges are taken by max. Counters are summed.
groups:
  - name: placement-service
    rules:
      - alert: PlacementDown
        expr: up{job="placement"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: PlacementDatabaseDown
        expr: placement_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its database. GET /healthcheck gives the cause."
      - alert: PlacementFailing
        expr: sum(rate(placement_requests_total{status=~"5.."}[5m])) / sum(rate(placement_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."
      - alert: PlacementMetricsMisconfigured
        expr: max by (option, name) (placement_metrics_misconfigured) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "[metrics] {{ $labels.option }}: {{ $labels.name }} names something that the fleet lacks."
  - name: placement-fleet
    rules:
      - alert: PlacementLowOnRoom
        expr: >-
          max by (resource_class) (placement_fleet_free / (placement_fleet_capacity > 0)) < 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the fleet's {{ $labels.resource_class }} is free."
      - alert: PlacementZoneLowOnRoom
        expr: >-
          max by (value, resource_class)
          (placement_label_free{key="zone", value!=""} / (placement_label_capacity > 0)) < 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.resource_class }} in zone {{ $labels.value }} is free."
      - alert: PlacementRequestDoesNotFit
        expr: max by (request) (placement_fits) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No room was found for the request {{ $labels.request }}. placement explain says why."
      - alert: PlacementHostsStayCordoned
        expr: max(placement_cordoned_hosts) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Some host has been cordoned at all times for a day. placement cordon list shows those that are."
      - alert: PlacementLeasesExpiring
        expr: sum(increase(placement_expired_leases_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "More than 10 leases ran out in 15 minutes: their holders died, or cannot renew."
      - alert: PlacementGroupMissingMembers
        expr: max by (uuid, name) (placement_node_group_missing_members) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The node group {{ $labels.name }} lacks {{ $value }} of its members."
      - alert: PlacementGroupBreaksRules
        expr: max by (uuid, name) (placement_node_group_violations) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The node group {{ $labels.name }} breaks {{ $value }} of its rules."
  - name: placement-sharing
    rules:
      - alert: PlacementJobWaitsLong
        expr: max by (project) (placement_oldest_waiting_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: "A job of the project {{ $labels.project }} has waited for more than a day. placement queue says why."
      - alert: PlacementRoomStaysHeld
        expr: max by (resource_class) (placement_held_room / (placement_fleet_capacity > 0)) > 0.1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the fleet's {{ $labels.resource_class }} is idle, and held for waiting jobs."
      - alert: PlacementProjectOverQuota
        expr: max by (project, resource_class) (placement_quota_used - placement_quota_limit) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The project {{ $labels.project }} holds {{ $value }} {{ $labels.resource_class }} more than its limit."
      - alert: PlacementPreemptingOften
        expr: sum(increase(placement_preemptions_total[1h])) > 50
        labels: {severity: warning}
        annotations:
          summary: "More than 50 jobs were preempted in an hour. placement events --kind job.preempted lists them."
