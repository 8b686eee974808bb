# Every key, with its default. Keep only what you change; see docs/config.md.

kafka:
  # Brokers as host:port, comma-separated.
  bootstrap_servers: 'localhost:9092'
  # Consumer group; also names the daemon's own topics.
  group_id: streamdetect
  # The client library; `confluent` writes faster, and needs its extra.
  client: kafka-python
  # `at_least_once` is for brokers without transactions.
  guarantee: exactly_once
  # Silence after which an instance loses its partitions and its open transaction.
  session_timeout: 10s
  # How long points wait for earlier ones, where a series is spread over partitions.
  reorder_wait: 3s
  tls:
    # PEM file of authorities to trust, not the system's.
    ca_file: null
    # PEM certificate of this client, for mutual TLS.
    cert_file: null
    # Its PEM key, unless `cert_file` holds that too.
    key_file: null
    # Unlocks the key; set it in the environment.
    key_password: null
    # A file that holds it instead.
    key_password_file: null
    # Require that a certificate names its host.
    verify_hostname: true
    # Unset, TLS is on if a certificate or SASL is set.
    enabled: null
  sasl:
    # The account to log in with.
    username: null
    # Its password; set it in the environment.
    password: null
    # A file that holds it instead.
    password_file: null
    # `PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or `AWS_MSK_IAM`.
    mechanism: null
    # For `AWS_MSK_IAM`, if the brokers' names do not show it.
    aws_region: null
    oauth:
      # The OAuth server's token endpoint.
      token_url: null
      # The client to log in as.
      client_id: null
      # Its secret; set it in the environment.
      client_secret: null
      # A file that holds it instead.
      client_secret_file: null
      # Scopes to ask for, with spaces between.
      scope: null
      # The audience to ask for, where the server wants one.
      audience: null
      # SASL extensions, such as `logicalCluster`.
      extensions: {}
      tls:
        # PEM file of authorities to trust, not the system's.
        ca_file: null
        # PEM certificate of this client, for mutual TLS.
        cert_file: null
        # Its PEM key, unless `cert_file` holds that too.
        key_file: null
        # Unlocks the key; set it in the environment.
        key_password: null
        # A file that holds it instead.
        key_password_file: null
        # Require that a certificate names its host.
        verify_hostname: true

input:
  # The topic of points, or a list of them.
  topic: metrics
  # How messages are written; `auto` looks at each one.
  format: auto
  # Labels that are no part of a series' identity: `key` or `key=value`, with `*`.
  drop_labels: [process.pid, process.parent_pid, process.vpid, process.command_line, process.command_args, process.creation.time, process.runtime.version, process.runtime.description, telemetry.*.version, container.id,
    k8s.pod.uid, k8s.pod.start_time, k8s.container.restart_count, 'service.instance.id=????????-????-4???-????-????????????']
  mapping:
    # The field that names the series.
    series: null
    # Or one fixed name; with neither, the key, else the topic.
    name: null
    # Fields that tell series apart; an object gives all of its own.
    labels: []
    # The field with the time; unset, the record's time.
    timestamp: null
    # The field with the number.
    value: null
    # Or several, as the channels of one series.
    values: []
  registry:
    # The account to log in with.
    username: null
    # Its password; set it in the environment.
    password: null
    # A file that holds it instead.
    password_file: null
    # The schema registry, for Avro: `https://registry:8081`.
    url: null
    tls:
      # PEM file of authorities to trust, not the system's.
      ca_file: null
      # PEM certificate of this client, for mutual TLS.
      cert_file: null
      # Its PEM key, unless `cert_file` holds that too.
      key_file: null
      # Unlocks the key; set it in the environment.
      key_password: null
      # A file that holds it instead.
      key_password_file: null
      # Require that a certificate names its host.
      verify_hostname: true
  prometheus:
    # The account to log in with.
    username: null
    # Its password; set it in the environment.
    password: null
    # A file that holds it instead.
    password_file: null
    # A bearer token instead; set it in the environment.
    token: null
    # A file that holds it instead.
    token_file: null
    # The tenant in Mimir, Cortex or Thanos.
    tenant: null
    # The header that carries it.
    tenant_header: X-Scope-OrgID
    tls:
      # PEM file of authorities to trust, not the system's.
      ca_file: null
      # PEM certificate of this client, for mutual TLS.
      cert_file: null
      # Its PEM key, unless `cert_file` holds that too.
      key_file: null
      # Unlocks the key; set it in the environment.
      key_password: null
      # A file that holds it instead.
      key_password_file: null
      # Require that a certificate names its host.
      verify_hostname: true

output:
  # Where events are published.
  topic: anomalies
  # Where incidents are published; by default `topic` with `-incidents` added.
  incidents_topic: null
  # Also publish events and incidents from before the group's first start.
  past_events: true

state:
  # Partitions of the daemon's own topics; read at the first start only.
  partitions: 8
  # Longest time between snapshots of a partition.
  snapshot_every: 1h

http:
  # Address of the status page, metrics and probes.
  host: 127.0.0.1
  # Their port; 0 picks a free one.
  port: 9464

metrics:
  # Series whose value and band are always exported.
  watch: []
  # The keys of an entry:
  #   name: '*'  # Pattern for the series' name; `*`, `?` and `[abc]` are wildcards.
  #   labels: {}  # Patterns that these labels must all match.
  # Most series exported one by one; each channel counts as one.
  max_series: 500
  # Most events, and most incidents, exported.
  max_events: 200
  # How long a series stays exported after its event has closed.
  recent: 1h

alertmanager:
  # The account to log in with.
  username: null
  # Its password; set it in the environment.
  password: null
  # A file that holds it instead.
  password_file: null
  # A bearer token instead; set it in the environment.
  token: null
  # A file that holds it instead.
  token_file: null
  # Every Alertmanager of the cluster: `http://alertmanager:9093`.
  urls: []
  # An alert for each of the `incidents`, or for each series' `events`.
  send: incidents
  tls:
    # PEM file of authorities to trust, not the system's.
    ca_file: null
    # PEM certificate of this client, for mutual TLS.
    cert_file: null
    # Its PEM key, unless `cert_file` holds that too.
    key_file: null
    # Unlocks the key; set it in the environment.
    key_password: null
    # A file that holds it instead.
    key_password_file: null
    # Require that a certificate names its host.
    verify_hostname: true
  # Added to every alert, such as `{team: payments}`.
  labels: {}
  # Where people reach the daemon's page; alerts link to it.
  page_url: null
  # Shortest time that an alert fires; keep it above `group_wait` and `group_interval`.
  hold: 6m
  # Most alerts of each severity; one more stands for the rest.
  max_alerts: 1000

files:
  # The encoding of text files, such as cp1252 or utf-16.
  encoding: utf-8
  # What parts the cells of a row: one character, or tab.
  delimiter: null
  # The decimal mark (point or comma), where no number shows it.
  decimal: null
  # The column of timestamps, if it is not found.
  time_column: null
  # How to read 01/02/03 (dmy, mdy or ymd), where no date shows it.
  date_order: null
  # The year of the first date, if dates name none.
  year: null
  # For unusual times: a strptime pattern such as %d%m%Y %H%M, epoch or spreadsheet.
  time_format: null
  # The zone of a table's times that name none; else UTC.
  timezone: null
  # Columns that are labels although they hold numbers.
  labels: []
  # Columns to leave out.
  ignore: []
  # Whether number columns are the channels of one series, or a series each.
  number_columns: channels

detector:
  # 0 to 1; higher gives more events.
  sensitivity: 0.5
  # Whose clock the daily and weekly patterns follow.
  timezone: UTC
  forest:
    # Points in the window that the features describe.
    window_size: 48
    # Trees in each series' forest.
    n_trees: 8
    # Cuts from a tree's root to its leaves.
    max_depth: 4
    # Share of the remembered windows per tree.
    sample_frac: 0.5
    # Points between refits.
    refit_every: 256
  tadgan:
    # A model from `streamdetect train`, to score the stream.
    model: null
    # Intervals between two windows that a model scores.
    stride: 4
  river:
    # One of river's detectors, as a further scorer.
    model: null
    # Recent points that each model is built from.
    history: 512
    # Points after which a fresh model is built.
    refit_every: 256
    # HalfSpaceTrees: trees.
    n_trees: 10
    # HalfSpaceTrees: cuts from a root to its leaves.
    height: 6
    # LODA: bins in each histogram.
    n_bins: 10
    # LODA: histograms.
    n_random_cuts: 12
    # LocalOutlierFactor: neighbours.
    n_neighbors: 5
    # OneClassSVM: the bound on the share of outliers.
    nu: 0.1
    # HalfSpaceTrees and LODA: for their random cuts.
    seed: 0

series:
  # Most series in one partition or one `detect`; each channel counts as one.
  max_per_partition: 100000
  # Silence after which a series is forgotten.
  expire_after: 7d

train:
  # `compact` for a CPU, or `paper` as published.
  preset: compact
  # The same seed and data give the same model.
  seed: 0
  # `auto` uses a GPU if there is one.
  device: auto
  # Length of each bucket; null infers it.
  interval: null
  # How a bucket's values become one.
  aggregate: mean
  # What fills an empty bucket: `linear` or `mean`.
  impute: linear
  # Buckets in a window; even.
  window_size: 100
  # Buckets between the starts of two training windows.
  step_size: 1
  # Updates of the encoder and generator.
  steps: null
  # Passes over the windows, instead of `steps`.
  epochs: null
  # Windows in a batch.
  batch_size: null
  # Updates at each of the critics' turns.
  critic_steps: null
  # Numbers that encode a window.
  latent_size: null
  # Adam's.
  learning_rate: null
  # Of the squared error in the loss.
  reconstruction_weight: null

analyze:
  score:
    # How a reconstruction is compared.
    error: dtw
    # Buckets that `area` and `dtw` compare.
    score_window: 10
    # Buckets over which the error is averaged.
    error_smoothing: 20
    # The same, for the critic's score.
    critic_smoothing: 50
    # Joins the error with a forecast's; `mult` and `sum` with the critic.
    combine: forecast
    # The forecast's weight under `forecast`.
    lambda_forecast: 0.67
    # The error's weight under `sum`.
    lambda_rec: 0.5
  threshold:
    # How the threshold is set.
    kind: fixed
    # `fixed`: standard deviations above the mean score.
    sigmas: 4.0
    # `dynamic`: the sigmas that the search starts at.
    z_range: [0, 12]
    # `constant`: the score to exceed.
    level: 10.0
    # Share of the series under one threshold; null is the method's own.
    window_portion: null
    # Share of that window by which it moves.
    step_portion: 0.25
    # Buckets, instead of `window_portion`.
    window_size: null
    # Buckets, instead of `step_portion`.
    window_step: null
    # How far a peak must stand above the rest.
    min_percent: 0.0
    # Buckets added on each side of an interval.
    padding: 50
    # Also report unusually low scores.
    lower: false
    # Report unusually low scores instead.
    inverse: false
  forest:
    # Points in a window.
    window_size: 25
    # Trees in the forest.
    n_trees: 100
    # Cuts from a tree's root to its leaves.
    max_depth: 10
    # Share of the windows that grow each tree.
    sample_frac: 0.5
    # The same seed and data give the same scores.
    seed: 0

# Per-series overrides; the first match wins.
rules: []
# The keys of a rule:
#   match:
#     name: '*'  # Pattern for the series' name; `*`, `?` and `[abc]` are wildcards.
#     labels: {}  # Patterns that these labels must all match.
#   ignore: false  # Drop the series' points.
#   sensitivity: null  # Replaces `detector.sensitivity`.
#   scorers: []  # Those that may open an event; empty is all that are set up.
#   model: null  # Replaces `detector.tadgan.model`.
#   direction: both  # Which deviations open an event.
#   min_deviation: 0.0  # Smallest distance from the expected value that counts.
#   min_relative_deviation: 0.0  # The same, as a share of it: 0.2 is 20%.
#   min_duration: 0s  # How long an anomaly lasts before it opens.
#   hold_level_shift: false  # Keep a lasting step open until the old level is back.
#   limit: null  # Steady change that will reach it within a day is an event. Overrides the name.
#   type: null  # Overrides the producer and the name.
#   aggregate:  # Score buckets instead of single points.
#     interval: null  # Length of each bucket. With `by`, the members' step if it is left out.
#     method: mean  # How a bucket's values become one. With `by`: `sum`, the default there, or `mean`.
#     by: null  # Add up the series that agree in these labels; `[]` adds up all.
#     over:  # With `by`: divide by the sum of these series.
#       name: '*'  # Pattern for the series' name; `*`, `?` and `[abc]` are wildcards.
#       labels: {}  # Patterns that these labels must all match.
#     name: null  # With `by`: the name of the new series.
#     members: true  # With `by`: score the series that are added up as well.
#   gaps_as_zero: false  # A missing step or an empty bucket counts as 0.
#   no_data: auto  # Silence that opens a `no_data` event: `auto`, `off` or a duration.
#   maintenance:  # Times that neither alert nor are learned. A rule with nothing else hides no later one.
#     start:  # A date and time, or a time of day, in `detector.timezone`.
#     end:  # The same; the end itself is not included.
#     days: []  # Days on which a recurring one starts; empty is all.
