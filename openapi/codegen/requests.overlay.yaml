overlay: 1.0.0
info: {title: Only what builds a request, version: "1"}
actions:
  - target: $.webhooks
    remove: true
  - target: $.paths.*.*.responses.*
    remove: true
  # Bodies are the public models, which arrive here already encoded.
  - target: $.paths.*.*.requestBody.content.*.schema['$ref']
    remove: true
  - target: $.paths.*.*.requestBody.content.*.schema
    update: {x-go-type: json.RawMessage}
