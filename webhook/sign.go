package webhook

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"
)

// SignRapidEye returns the headers with which RapidEye would deliver body at
// the given time: the three webhook-* headers, the deprecated one, and
// Content-Type. Each secret adds an entry to both signatures, in order. The id
// is the payload's event_id.
func SignRapidEye(id string, body []byte, at time.Time, secrets ...string) (http.Header, error) {
	if id == "" || !survivesAsHeader(id) {
		return nil, fmt.Errorf("%q cannot be a webhook-id: give the event's id, with no control characters or outer space", id)
	}
	if len(secrets) == 0 {
		return nil, ErrNoSecret
	}
	keys, err := newKeys(RapidEye, secrets)
	if err != nil {
		return nil, err
	}
	entries := make([]string, len(keys))
	for i, k := range keys {
		sum := k.sign(id, at.Unix(), body)
		entries[i] = "v1," + base64.StdEncoding.EncodeToString(sum[:])
	}
	return http.Header{
		"Content-Type":          {"application/json"},
		headerID:                {id},
		headerTimestamp:         {strconv.FormatInt(at.Unix(), 10)},
		headerSignature:         {strings.Join(entries, " ")},
		headerRapidEyeSignature: {signStamped(keys, at, body)},
	}, nil
}

// SignAcreLens returns the headers with which AcreLens would deliver body at
// the given time: the signature, the event's type, a new delivery id, and
// Content-Type.
func SignAcreLens(eventType string, body []byte, at time.Time, secret string) (http.Header, error) {
	if !survivesAsHeader(eventType) {
		return nil, fmt.Errorf("%q cannot be an X-AcreLens-Event: give a type such as %s", eventType, TypeReportCompleted)
	}
	keys, err := newKeys(AcreLens, []string{secret})
	if err != nil {
		return nil, err
	}
	return http.Header{
		"Content-Type":          {"application/json"},
		headerAcreLensEvent:     {eventType},
		headerAcreLensSignature: {signStamped(keys, at, body)},
		headerAcreLensDelivery:  {uuid.NewString()},
	}, nil
}

func signStamped(keys []*key, at time.Time, body []byte) string {
	entries := fmt.Appendf(nil, "t=%d", at.Unix())
	for _, k := range keys {
		entries = fmt.Appendf(entries, ",v1=%x", k.sign("", at.Unix(), body))
	}
	return string(entries)
}

// survivesAsHeader reports whether a receiver would read value back unchanged.
func survivesAsHeader(value string) bool {
	return !strings.ContainsFunc(value, unicode.IsControl) && withoutRepeats(strings.TrimSpace(value)) == value
}
