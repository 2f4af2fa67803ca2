package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// A claim is what a delivery's headers say was signed. It comes in two forms:
// Standard Webhooks, which has an id, and the "t=…,v1=…" of AcreLens and of
// RapidEye's deprecated header, which has none.
type claim struct {
	id        string
	timestamp int64
	signature digest // the first one
	rest      string // of the signature header
}

func readClaim(vendor string, header http.Header) (claim, error) {
	if vendor == AcreLens {
		return readStamped(headerList(header, headerAcreLensSignature), "X-AcreLens-Signature")
	}
	id := headerValue(header, headerID)
	timestamp := headerValue(header, headerTimestamp)
	entries := headerList(header, headerSignature)
	switch {
	case id == "" && timestamp == "" && entries == "":
		return readStamped(headerList(header, headerRapidEyeSignature), "webhook-signature or X-RapidEye-Signature")
	case id == "":
		return claim{}, missing("webhook-id")
	case timestamp == "":
		return claim{}, missing("webhook-timestamp")
	case entries == "":
		return claim{}, missing("webhook-signature")
	}
	return newClaim(id, timestamp, entries)
}

func missing(name string) error { return fmt.Errorf("%w (no %s header)", ErrMissingSignature, name) }

func readStamped(entries, name string) (claim, error) {
	if entries == "" {
		return claim{}, missing(name)
	}
	timestamp, _ := nextValue(entries, "t=")
	return newClaim("", timestamp, entries)
}

func newClaim(id, timestamp, entries string) (claim, error) {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return claim{}, fmt.Errorf("%w (the timestamp is not in Unix seconds)", ErrMalformedSignature)
	}
	c := claim{id: id, timestamp: seconds, rest: entries}
	if !c.advance() {
		return claim{}, fmt.Errorf("%w (no v1 entry holds an HMAC-SHA256)", ErrMalformedSignature)
	}
	return c, nil
}

// holds reports whether any of the claim's signatures is want.
func (c claim) holds(want digest) bool {
	for !hmac.Equal(c.signature[:], want[:]) {
		if !c.advance() {
			return false
		}
	}
	return true
}

var strictBase64 = base64.StdEncoding.Strict()

// advance moves to the next well-formed v1 entry, if there is one.
func (c *claim) advance() bool {
	for c.rest != "" {
		var (
			text    string
			decoded [sha256.Size + 1]byte // base64 without padding would fill one more
			n       int
			err     error
		)
		if c.id == "" {
			if text, c.rest = nextValue(c.rest, "v1="); len(text) == hex.EncodedLen(sha256.Size) {
				n, err = hex.Decode(decoded[:], []byte(text))
			}
		} else if text, c.rest = nextValue(c.rest, "v1,"); len(text) == strictBase64.EncodedLen(sha256.Size) {
			n, err = strictBase64.Decode(decoded[:], []byte(text))
		}
		if err == nil && n == sha256.Size {
			c.signature = digest(decoded[:n])
			return true
		}
	}
	return false
}

// nextValue finds the first entry that starts with label. Commas and spaces
// both separate entries, because repeated headers arrive joined by either.
func nextValue(entries, label string) (value, rest string) {
	for entries != "" {
		after, found := strings.CutPrefix(entries, label)
		end := 0
		for end < len(after) && after[end] != ',' && after[end] != ' ' && after[end] != '\t' {
			end++
		}
		entries = after[min(end+1, len(after)):]
		if found {
			return after[:end], entries
		}
	}
	return "", ""
}
