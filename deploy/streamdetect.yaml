# The daemon's config in the compose stack.
metrics:
  # The demo fleet is small enough to export whole. For a large one, name what you want to see.
  watch:
    - name: "*"
alertmanager:
  urls: [http://alertmanager:9093]
  page_url: http://127.0.0.1:9464
