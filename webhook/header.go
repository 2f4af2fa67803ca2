package webhook

import (
	"net/http"
	"strings"
)

// In net/http's canonical form, so that the usual lookup is one map access.
const (
	headerID                = "Webhook-Id"
	headerTimestamp         = "Webhook-Timestamp"
	headerSignature         = "Webhook-Signature"
	headerRapidEyeSignature = "X-Rapideye-Signature"
	headerAcreLensSignature = "X-Acrelens-Signature"
	headerAcreLensEvent     = "X-Acrelens-Event"
	headerAcreLensDelivery  = "X-Acrelens-Delivery"
)

// Header converts headers with one value each, as serverless adapters and CGI
// give them. Names such as "webhook-id" and "HTTP_WEBHOOK_ID" become canonical.
func Header(plain map[string]string) http.Header {
	header := make(http.Header, len(plain))
	for name, value := range plain {
		header.Add(strings.ReplaceAll(withoutCGIPrefix(name), "_", "-"), value)
	}
	return header
}

func withoutCGIPrefix(name string) string {
	const prefix = "HTTP_"
	if len(name) > len(prefix) && sameName(name[:len(prefix)], prefix) {
		return name[len(prefix):]
	}
	return name
}

// sameName ignores letter case, and takes an underscore for a hyphen.
func sameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	fold := func(c byte) byte {
		switch {
		case c == '_':
			return '-'
		case 'A' <= c && c <= 'Z':
			return c + 'a' - 'A'
		}
		return c
	}
	for i := range len(a) {
		if fold(a[i]) != fold(b[i]) {
			return false
		}
	}
	return true
}

// headerList returns a header's lines joined by commas, under whatever form
// of its name they came.
func headerList(header http.Header, name string) string {
	lines, canonical := header[name]
	if !canonical {
		for given, values := range header {
			if sameName(withoutCGIPrefix(given), name) {
				lines = values
				break
			}
		}
	}
	return strings.TrimSpace(strings.Join(lines, ","))
}

// headerValue is for a header that has one value, which a proxy may repeat.
func headerValue(header http.Header, name string) string {
	return withoutRepeats(headerList(header, name))
}

func withoutRepeats(list string) string {
	first, rest, repeated := strings.Cut(list, ",")
	first = strings.TrimSpace(first)
	for repeated {
		var next string
		next, rest, repeated = strings.Cut(rest, ",")
		if strings.TrimSpace(next) != first {
			return list
		}
	}
	return first
}
