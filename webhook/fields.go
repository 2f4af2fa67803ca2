package webhook

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// This file picks fields out of a body several times faster than encoding/json
// would, yet sees what it will see when a handler's payload is decoded: nothing
// in invalid JSON, names in any letter case, the last of a repeated name, and
// the same text for escapes and broken UTF-8.

// encoding/json refuses anything nested deeper.
const deepestJSON = 10000

// parseJSON returns the zero Result unless body is valid JSON.
func parseJSON(body []byte) gjson.Result {
	valid := gjson.ValidBytes
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) > deepestJSON {
		valid = json.Valid // slower, but it limits depth and does not recurse
	}
	if !valid(body) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(body)
}

// eachField visits an object's members that are not null, under the lowercase
// form of their names.
func eachField(object gjson.Result, visit func(name string, value gjson.Result)) {
	if !object.IsObject() {
		return
	}
	object.ForEach(func(name, value gjson.Result) bool {
		if value.Type != gjson.Null {
			visit(foldName(name.Str), value)
		}
		return true
	})
}

// Beyond ASCII, encoding/json takes only the long s and the Kelvin sign for
// letters of the names that we read.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		case r == '\u017f':
			return 's'
		case r == '\u212a':
			return 'k'
		}
		return r
	}, name)
}

// text returns a string's value, a number as it was written, and otherwise "".
// It copies, so that a short id does not keep a whole body alive.
func text(value gjson.Result) string {
	switch {
	case value.Type == gjson.Number:
		return strings.Clone(value.Raw)
	case value.Type != gjson.String:
		return ""
	case utf8.ValidString(value.Raw) && !strings.Contains(value.Raw, `\`):
		return strings.Clone(value.Str)
	}
	var decoded string
	_ = json.Unmarshal([]byte(value.Raw), &decoded) // a valid JSON string always decodes
	return decoded
}
