package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/internal/stub"
)

func TestEachRefusalMatchesOneSentinel(t *testing.T) {
	cases := []struct {
		status int
		body   string
		want   error
	}{
		{401, `{"error":"invalid_key"}`, client.ErrInvalidKey},
		{402, `{"error":{"code":"DAILY_CAP_EXCEEDED"}}`, client.ErrOutOfBalance},
		{403, `{"error":"key_revoked"}`, client.ErrRevokedKey},
		{403, `{"error":{"code":"key_revoked"}}`, client.ErrRevokedKey},
		{403, `{"error":{"code":"forbidden"}}`, client.ErrForbidden},
		{404, `<html>`, client.ErrNotFound},
		{422, ``, client.ErrValidation},
		{429, `null`, client.ErrRateLimited},
	}
	for _, c := range cases {
		_, err := connect(t, stub.Serve(t, stub.Reply(c.status, c.body))).GetBalance(t.Context())
		for _, other := range cases {
			if errors.Is(err, other.want) != errors.Is(c.want, other.want) {
				t.Errorf("%d %s: %v against %v", c.status, c.body, err, other.want)
			}
		}
	}
}

func TestErrorCarriesTheVendorsDetailsSafely(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		stub.Reply(404, `{"error":{"code":"not_found","message":"no\u001b[2J\n`+stub.Key+`","request_id":"req_1"}}`),
		stub.Reply(404, `{"error":{"code":"not_found","message":"no"},"request_id":"req_1"}`),
		stub.Reply(404, `{"error":"not_found","message":"no"}`, "X-Request-Id", "req_1"),
	} {
		_, err := connect(t, stub.Serve(t, handler)).GetReport(t.Context(), "r")
		e := asError(t, err)
		if e.Vendor != "acrelens" || e.Route != "GET /v1/reports/{id}" || e.Status != 404 ||
			e.Code != "not_found" || !strings.HasPrefix(e.Message, "no") || e.RequestID != "req_1" {
			t.Errorf("got %#v", e)
		}
		if text := err.Error() + e.Message; strings.Contains(text, stub.Key) || strings.ContainsAny(text, "\x1b\n") {
			t.Errorf("unsafe text: %q", text)
		}
	}
}

func TestUnreadableAnswersAreTypedErrors(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := io.WriteString(w, strings.Repeat(" ", 4096)); err != nil {
				return
			}
		}
	}
	for name, c := range map[string]struct {
		handler       http.HandlerFunc
		status, calls int
		shape         bool
	}{
		"HTML with 200": {stub.Reply(200, "<html>"), 200, 1, true},
		"HTML with 503": {stub.Reply(503, "<html>"), 503, 4, false},
		"empty":         {stub.Reply(200, ""), 200, 1, true},
		"null":          {stub.Reply(200, "null"), 200, 1, true},
		"endless":       {endless, 200, 1, true},
		"endless 503":   {func(w http.ResponseWriter, r *http.Request) { stub.Reply(503, "")(w, r); endless(w, r) }, 503, 4, false},
		"cut short":     {stub.Reply(200, "{", "Content-Length", "9"), 200, 4, false},
		"cut off":       {stub.Cut, 0, 4, false},
	} {
		var calls atomic.Int64
		cfg := stub.Serve(t, stub.Script(&calls, c.handler))
		cfg.MaxResponseBytes = 1 << 20
		report, err := connect(t, cfg).GetReport(t.Context(), "r")
		if report != nil || asError(t, err).Status != c.status || int(calls.Load()) != c.calls ||
			errors.Is(err, client.ErrUnexpectedShape) != c.shape {
			t.Errorf("%s: got %v, %v after %d calls", name, report, err, calls.Load())
		}
	}
}

func TestSilentServerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := connect(t, stub.InMemory(stub.Hang)).GetBalance(t.Context())
		if !strings.Contains(asError(t, err).Error(), "within 30s") || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if took := time.Since(start); took < 2*time.Minute || took > 130*time.Second {
			t.Errorf("four attempts took %s", took)
		}
	})
}

func TestRedirectIsNotFollowed(t *testing.T) {
	other := stub.Serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other origin was called") })
	_, err := connect(t, stub.Serve(t, stub.Reply(307, `{}`, "Location", other.BaseURL))).GetBalance(t.Context())
	if !errors.Is(err, client.ErrUnexpectedShape) || asError(t, err).Status != 307 {
		t.Errorf("got %v", err)
	}
}
