package webhook_test

import (
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backstop/backstop/webhook"
)

func wantVerdict(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestDocumentedExample(t *testing.T) {
	documented := http.Header{"Webhook-Id": {exampleID}, "Webhook-Timestamp": {"1792600985"}, "Webhook-Signature": {exampleSignature}}
	v := rapidEye.verifier(secret)
	wantVerdict(t, "as documented", v.Verify(documented, []byte(exampleBody)), nil)
	wantVerdict(t, "one byte more", v.Verify(documented, []byte(exampleBody+"\n")), webhook.ErrSignatureMismatch)

	documented.Set("Content-Type", "application/json")
	documented.Set("X-RapidEye-Signature", stamped("example-secret-for-these-docs-only", []byte(exampleBody)))
	if diff := cmp.Diff(documented, rapidEye.sign([]byte(exampleBody))); diff != "" {
		t.Errorf("SignRapidEye (-want +got):\n%s", diff)
	}
}

func TestTolerance(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		for offset, want := range map[int64]error{
			-300: nil, 300: nil, -301: webhook.ErrStaleTimestamp, 301: webhook.ErrStaleTimestamp,
			math.MinInt64: webhook.ErrStaleTimestamp, 1 << 62: webhook.ErrStaleTimestamp,
		} {
			at := time.Unix(now.Unix()+offset, 0)
			wantVerdict(t, at.String(), v.verifier(secret).Verify(v.signAt(v.body, at, secret), v.body), want)
		}

		defaults := must(v.newVerifier(webhook.VerifierConfig{Secrets: []string{secret}}))
		wantVerdict(t, "default clock", defaults.Verify(v.signAt(v.body, time.Now(), secret), v.body), nil)
		old := v.signAt(v.body, time.Now().Add(-301*time.Second), secret)
		wantVerdict(t, "default clock, old", defaults.Verify(old, v.body), webhook.ErrStaleTimestamp)
	})
}

func TestSeveralSignaturesAndSecrets(t *testing.T) {
	body := rapidEye.body
	entry := func(v vendor, secret string) string {
		return strings.TrimPrefix(v.signAt(body, now, secret).Get(v.signatureHeader), "t=1792600985,")
	}
	for _, c := range []struct {
		vendor vendor
		lines  []string
		want   error
	}{
		{rapidEye, []string{"OURS OTHER"}, nil},
		{rapidEye, []string{"v1a,AAAA v2,x v1,short OTHER  OURS"}, nil},
		{rapidEye, []string{"OTHER, OURS"}, nil},
		{rapidEye, []string{"OTHER,OURS"}, nil},
		{rapidEye, []string{"OTHER", "OURS"}, nil},
		{rapidEye, []string{"OTHER OTHER"}, webhook.ErrSignatureMismatch},
		{rapidEye, []string{"xOURS"}, webhook.ErrMalformedSignature},
		{rapidEye, []string{"v1,"}, webhook.ErrMalformedSignature},
		{rapidEye, []string{"v1," + strings.Repeat("A", 44)}, webhook.ErrMalformedSignature},
		{acreLens, []string{"t=1792600985,OURS,OTHER"}, nil},
		{acreLens, []string{"v0=00,v1=zz, OTHER, OURS, t=1792600985"}, nil},
		{acreLens, []string{"t=1792600985,OTHER", "t=1792600985,OURS"}, nil},
		{acreLens, []string{"t=1792600985,OTHER"}, webhook.ErrSignatureMismatch},
		{acreLens, []string{"t=1792600986,OURS"}, webhook.ErrSignatureMismatch},
		{acreLens, []string{"t=1792600985,OURS00"}, webhook.ErrMalformedSignature},
		{acreLens, []string{"t=soon,OURS"}, webhook.ErrMalformedSignature},
		{acreLens, []string{"OURS"}, webhook.ErrMalformedSignature},
		{acreLens, []string{" "}, webhook.ErrMissingSignature},
	} {
		v := c.vendor
		header := v.sign(body)
		header.Del(v.signatureHeader)
		for _, line := range c.lines {
			header.Add(v.signatureHeader, strings.NewReplacer("OURS", entry(v, secret), "OTHER", entry(v, otherSecret)).Replace(line))
		}
		for _, secrets := range [][]string{{secret}, {"a third secret", secret}, {secret, "a third secret"}} {
			wantVerdict(t, strings.Join(c.lines, "|"), v.verifier(secrets...).Verify(header, body), c.want)
		}
	}
}

func TestHeaderForms(t *testing.T) {
	underscored := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	forms := map[string]func(name, value string) (string, []string){
		"lower":    func(n, v string) (string, []string) { return strings.ToLower(n), []string{v} },
		"upper":    func(n, v string) (string, []string) { return underscored(n), []string{v} },
		"CGI":      func(n, v string) (string, []string) { return "HTTP_" + underscored(n), []string{v} },
		"padded":   func(n, v string) (string, []string) { return n, []string{" " + v + "\r\n"} },
		"repeated": func(n, v string) (string, []string) { return n, []string{v, v} },
		"joined":   func(n, v string) (string, []string) { return n, []string{v + ", " + v} },
	}
	eachVendor(t, func(t *testing.T, v vendor) {
		for form, change := range forms {
			header, plain := map[string][]string{}, map[string]string{}
			for name, values := range v.sign(v.body) {
				name, values = change(name, values[0])
				header[name], plain[name] = values, values[0]
			}
			wantVerdict(t, form, v.verifier(secret).Verify(header, v.body), nil)
			wantVerdict(t, form+", plain", v.verifier(secret).Verify(webhook.Header(plain), v.body), nil)
		}
	})
}

func TestDeprecatedHeaderIsNoFallback(t *testing.T) {
	v, body := rapidEye.verifier(secret), rapidEye.body
	header := must(webhook.SignRapidEye(exampleID, body, now, otherSecret, secret))
	header.Set("Webhook-Signature", exampleSignature)
	wantVerdict(t, "after a mismatch", v.Verify(header, body), webhook.ErrSignatureMismatch)
	header.Del("Webhook-Signature")
	wantVerdict(t, "with an id and timestamp", v.Verify(header, body), webhook.ErrMissingSignature)
	header.Del("Webhook-Timestamp")
	wantVerdict(t, "with an id", v.Verify(header, body), webhook.ErrMissingSignature)
	header.Del("Webhook-Id")
	wantVerdict(t, "alone", v.Verify(header, body), nil)
	wantVerdict(t, "alone, on another body", v.Verify(header, []byte("{}")), webhook.ErrSignatureMismatch)
}

func TestSigners(t *testing.T) {
	rotating := must(webhook.SignRapidEye(exampleID, []byte(exampleBody), now, secret, otherSecret))
	if got := strings.Fields(rotating.Get("Webhook-Signature")); len(got) != 2 || got[0] != exampleSignature {
		t.Errorf("signatures = %q, want two with the first secret's first", got)
	}

	first, second := acreLens.sign(acreLens.body), acreLens.sign(acreLens.body)
	if got, want := first.Get("X-AcreLens-Signature"), stamped(secret, acreLens.body); got != want {
		t.Errorf("signature = %q, want %q", got, want)
	}
	if first.Get("X-AcreLens-Delivery") == second.Get("X-AcreLens-Delivery") {
		t.Error("two attempts share a delivery id")
	}

	for _, id := range []string{"", "a\r\nb: c", " a"} {
		if _, err := webhook.SignRapidEye(id, nil, now, secret); err == nil {
			t.Errorf("signed with the id %q", id)
		}
	}
	if _, err := webhook.SignAcreLens("a\nb", nil, now, secret); err == nil {
		t.Error("signed with a line break in the type")
	}
	_, err := webhook.SignRapidEye("id", nil, now)
	wantVerdict(t, "no secret", err, webhook.ErrNoSecret)
	_, err = webhook.SignAcreLens(webhook.TypeReportFailed, nil, now, "")
	wantVerdict(t, "empty secret", err, webhook.ErrInvalidSecret)
}
