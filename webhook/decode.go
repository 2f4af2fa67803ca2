package webhook

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

// decode is [json.Unmarshal] with an error that names the field at fault.
func decode[T any](body []byte) (payload T, err error) {
	if len(body) == 0 {
		return payload, errors.New("the event has no body: it may have been pruned")
	}
	if err = json.Unmarshal(body, &payload); err == nil {
		return payload, nil
	}
	if mistyped, ok := err.(*json.UnmarshalTypeError); ok && mistyped.Field != "" { //nolint:errorlint // a wrapped one has only part of the path
		return payload, fmt.Errorf("field %q holds a JSON %s, which does not fit %s", mistyped.Field, mistyped.Value, mistyped.Type)
	}
	if name := undecodableField[T](body); name != "" {
		return payload, fmt.Errorf("field %q: %w", name, err)
	}
	return payload, err
}

// undecodableField tries each member alone, since an error from a field's own
// decoder, such as a time's, does not say where it arose.
func undecodableField[T any](body []byte) (field string) {
	object := parseJSON(body)
	if !object.IsObject() {
		return ""
	}
	object.ForEach(func(name, value gjson.Result) bool {
		if json.Unmarshal([]byte("{"+name.Raw+":"+value.Raw+"}"), new(T)) != nil {
			field = name.Str
		}
		return field == ""
	})
	return field
}
