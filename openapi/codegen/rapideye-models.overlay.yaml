overlay: 1.0.0
info: {title: The Go form of the models, version: "1"}
actions:
  - target: $.paths.*
    remove: true
  - target: $.webhooks
    remove: true
  - target: $.components['parameters','responses','securitySchemes']
    remove: true
  # These have several possible shapes, and are read by hand.
  - target: $.components.schemas['ErrorAnswer','InspectionList','VideoAnswer','Findings']
    remove: true
  # Pointers where absent and zero differ.
  - target: $.components.schemas.*.properties['recorded_at','completed_at','occurred_at','report','checklist','counts','timestamp','delivery','sent','reservation','revision']
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.ReservationEvent.properties.changes.additionalProperties
    update: {x-go-type: json.RawMessage}
  - target: $.components.schemas['Inspection','ReservationEvent','WorkspaceEvent'].properties
    update:
      raw:
        description: The JSON as the vendor sent it, with any fields that this type lacks.
        x-go-type: json.RawMessage
        x-go-json-ignore: true
  # What may be null is left out when empty, like any other optional field.
  - target: $.components.schemas['Inspection','ChecklistItem'].properties[?@.type[1] == 'null' || @.anyOf]
    update: {x-omitempty: true}
