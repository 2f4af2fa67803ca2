package poller

import (
	"bytes"
	"encoding/json"
)

// encode is json.Marshal for values that hold only text and JSON that has been
// read before, and so cannot fail. It leaves the & in a link as the vendors do.
func encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}
