package webhook_test

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"pgregory.net/rapid"

	"github.com/backstop/backstop/webhook"
)

func signedByLibrary(secret, id string, at time.Time, body []byte) http.Header {
	return http.Header{
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)},
		"Webhook-Signature": {must(must(standardwebhooks.NewWebhook(secret)).Sign(id, at, body))},
	}
}

// The library reads the real clock, so its verdicts are taken in a bubble,
// where the time is always this.
var bubbleTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func bothAccept(t *testing.T, secret string, header http.Header, body []byte) (ours, theirs bool) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		ours = must(webhook.NewRapidEyeVerifier(webhook.VerifierConfig{Secrets: []string{secret}})).Verify(header, body) == nil
		theirs = must(standardwebhooks.NewWebhook(secret)).Verify(body, header) == nil
	})
	return ours, theirs
}

func TestVerdictsMatchReferenceLibrary(t *testing.T) {
	verdicts := map[bool]int{}
	compare := func(rt *rapid.T) {
		secret := "whsec_" + base64.StdEncoding.EncodeToString(rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(rt, "key"))
		id := rapid.StringMatching(`[\w.-]{1,40}`).Draw(rt, "id")
		body := rapid.SliceOf(rapid.Byte()).Draw(rt, "body")
		at := bubbleTime.Add(time.Second * rapid.SampledFrom([]time.Duration{0, 1, 299, 300, -300, 301, -301}).Draw(rt, "offset"))

		header := signedByLibrary(secret, id, at, body)
		good := header.Get("Webhook-Signature")
		entries := rapid.SampledFrom([]string{good, good, exampleSignature, "v2" + good[2:], "v1a" + good[2:], "V1" + good[2:], good[3:], good[:46], good + "=", "v1,", ""})
		header.Set("Webhook-Signature", strings.Join(rapid.SliceOfN(entries, 1, 4).Draw(rt, "entries"), " "))

		name := rapid.SampledFrom([]string{"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}).Draw(rt, "header")
		switch value := []byte(header.Get(name)); rapid.IntRange(0, 5).Draw(rt, "damage") {
		case 3:
			header.Del(name)
		case 4:
			body = append(body, 0)
		case 5:
			if len(value) > 0 {
				value[rapid.IntRange(0, len(value)-1).Draw(rt, "at")] = rapid.SampledFrom([]byte("0Aa+/=.-")).Draw(rt, "byte")
				header.Set(name, string(value))
			}
		}

		ours, theirs := bothAccept(t, secret, header, body)
		if ours != theirs {
			rt.Fatalf("accepted by us: %t, by the library: %t, with %q", ours, theirs, header)
		}
		verdicts[ours]++
	}
	rapid.Check(t, func(rt *rapid.T) {
		for range 20 {
			compare(rt)
		}
	})
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("too few of one verdict to compare: %v", verdicts)
	}
}

// In each case the right key did sign the body, and the library refuses it.
func TestDeliberateDifferencesFromReferenceLibrary(t *testing.T) {
	for name, change := range map[string]func(http.Header){
		"signatures joined by a comma": func(h http.Header) { h.Set("Webhook-Signature", h.Get("Webhook-Signature")+", "+exampleSignature) },
		"signature on a second line":   func(h http.Header) { h["Webhook-Signature"] = []string{exampleSignature, h.Get("Webhook-Signature")} },
		"id repeated":                  func(h http.Header) { h.Set("Webhook-Id", "id, id") },
		"space around a value":         func(h http.Header) { h.Set("Webhook-Id", " id") },
		"name in another form":         func(h http.Header) { h["HTTP_WEBHOOK_ID"] = h["Webhook-Id"]; h.Del("Webhook-Id") },
	} {
		header := signedByLibrary(secret, "id", bubbleTime, nil)
		change(header)
		if ours, theirs := bothAccept(t, secret, header, nil); !ours || theirs {
			t.Errorf("%s: accepted by us: %t, by the library: %t", name, ours, theirs)
		}
	}

	// The library would take the first line, where we refuse to choose.
	header := signedByLibrary(secret, "id", bubbleTime, nil)
	header.Add("Webhook-Id", "another")
	if ours, theirs := bothAccept(t, secret, header, nil); ours || !theirs {
		t.Errorf("two ids: accepted by us: %t, by the library: %t", ours, theirs)
	}
}
