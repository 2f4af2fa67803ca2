package client_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/internal/stub"
)

var ok = stub.Reply(http.StatusOK, `{}`)

// The loop is the same for both vendors, so one of them stands for it here.
func connect(t testing.TB, cfg client.Config) *acrelens.Client {
	t.Helper()
	c, err := acrelens.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func asError(t *testing.T, err error) *client.Error {
	t.Helper()
	failure, ok := errors.AsType[*client.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *client.Error", err)
	}
	return failure
}

func TestBadSettingsAreRefusedWithoutShowingSecrets(t *testing.T) {
	const key = "hunter2hunter2"
	for hint, cfg := range map[string]client.Config{
		"is empty":          {Key: " \n", PreviousKey: key},
		"in quotes":         {Key: `"` + key + `"`},
		"Bearer":            {Key: "Bearer " + key},
		"webhook secret":    {Key: "whsec_" + key},
		"previous API key":  {Key: key, PreviousKey: key + "\n" + key},
		"must look like":    {Key: key, BaseURL: key},
		"no user, password": {Key: key, BaseURL: "https://me:" + key + "@api.test"},
		"query":             {Key: key, BaseURL: "https://api.test/?key=" + key},
		"plain http":        {Key: key, BaseURL: "http://localhost.api.test"},
		"rate is -1":        {Key: key, Rate: -1},
		"rate is NaN":       {Key: key, Rate: math.NaN()},
		"share is 1.5":      {Key: key, BackgroundShare: 1.5},
		"negative":          {Key: key, MaxAttempts: -1},
		"name alone":        {Key: key, KeyHeader: "X-Key: " + key},
	} {
		_, err := acrelens.New(cfg)
		if err == nil || !strings.Contains(err.Error(), hint) || strings.Contains(err.Error(), key) {
			t.Errorf("want an error with %q and no key, got %v", hint, err)
		}
	}
	connect(t, client.Config{Key: key, BaseURL: "http://api.test", AllowInsecureHTTP: true})
	connect(t, client.Config{Key: key, BaseURL: "http://[::1]:1"})
}

func TestBaseURLsAndIDsGiveTheRightRoute(t *testing.T) {
	for _, c := range []struct{ base, id, want string }{
		{"", "rpt_1", "/v1/reports/rpt_1"},
		{"/", " rpt_1\r\n", "/v1/reports/rpt_1"},
		{"/v1", "r", "/v1/reports/r"},
		{"/v1/ \n", "r", "/v1/reports/r"},
		{"/proxy/land", "r", "/proxy/land/v1/reports/r"},
		{"/proxy/a%2Fb/v1/", "r", "/proxy/a%2Fb/v1/reports/r"},
		{"/apiv1", "r", "/apiv1/v1/reports/r"},
		{"", "a?b#c d%2e", "/v1/reports/a%3Fb%23c%20d%252e"},
		{"", "", ""}, {"", ".", ""}, {"", "..", ""}, {"", "../balance", ""}, {"", `a\b`, ""}, {"", "a\nb", ""},
	} {
		var got string
		cfg := stub.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			got = r.RequestURI
			stub.Reply(http.StatusOK, `{"status":"processing"}`)(w, r)
		})
		cfg.BaseURL += c.base
		_, err := connect(t, cfg).GetReport(t.Context(), c.id)
		if got != c.want || errors.Is(err, client.ErrValidation) != (c.want == "") {
			t.Errorf("base %q, id %q: asked %q, want %q; error %v", c.base, c.id, got, c.want, err)
		}
	}
}

func TestKeyHeaderAndOwnTransport(t *testing.T) {
	for _, c := range []struct{ setting, header, want string }{
		{"", "Authorization", "Bearer the-key"},
		{"authorization", "Authorization", "Bearer the-key"},
		{"X-API-Key", "X-API-Key", "the-key"},
	} {
		var got http.Header
		cfg := stub.InMemory(func(w http.ResponseWriter, r *http.Request) { got = r.Header; ok(w, r) })
		cfg.Key, cfg.KeyHeader = "\uFEFFthe-key\r\n", c.setting
		if _, err := connect(t, cfg).GetBalance(t.Context()); err != nil || got.Get(c.header) != c.want {
			t.Errorf("%q: sent %v, error %v", c.setting, got, err)
		}
		if cfg.HTTPClient.CheckRedirect != nil {
			t.Error("the caller's http.Client was changed")
		}
	}
}

func TestDoReachesOtherRoutes(t *testing.T) {
	var calls atomic.Int64
	c := connect(t, stub.Serve(t, stub.Script(&calls, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.RequestURI != "/v1/new?q=a%26b" || string(body) != `{"n":1}` ||
			r.Header.Get("Authorization") != "Bearer "+stub.Key || r.Header.Get("Idempotency-Key") == "" {
			t.Errorf("got %s %s with %v", r.RequestURI, body, r.Header)
		}
		stub.Reply(http.StatusCreated, "made", "X-Thing", "1")(w, r)
	}, stub.Reply(http.StatusNotFound, "gone"))))

	resp, err := c.Do(t.Context(), client.Request{Method: "post", Path: "/v1/new", Query: url.Values{"q": {"a&b"}}, Body: []byte(`{"n":1}`)})
	if err != nil || resp.Status != http.StatusCreated || string(resp.Body) != "made" || resp.Header.Get("X-Thing") != "1" {
		t.Fatalf("got %+v, %v", resp, err)
	}
	resp, err = c.Do(t.Context(), client.Request{Path: "/v1/old"})
	if !errors.Is(err, client.ErrNotFound) || string(resp.Body) != "gone" {
		t.Fatalf("got %+v, %v", resp, err)
	}
	for _, path := range []string{"http://127.0.0.1:1/v1/x", "//127.0.0.1:1/x", "/v1/../x", "/v1/%2e%2e/x", "/v1/x?y=1"} {
		if _, err := c.Do(t.Context(), client.Request{Path: path}); !errors.Is(err, client.ErrValidation) || calls.Load() != 2 {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestPrintingShowsNoKey(t *testing.T) {
	cfg := client.Config{Key: "hunter1", PreviousKey: "hunter2", BaseURL: "http://127.0.0.1", Rate: 7}
	c := connect(t, cfg)
	cfg.BaseURL = "https://me:hunter3@api.test"
	for _, value := range []any{cfg, &cfg, struct{ API client.Config }{cfg}, c} {
		var out strings.Builder
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		if strings.Contains(out.String(), "hunter") {
			t.Errorf("%T shows a secret: %s", value, &out)
		}
	}
	if got := fmt.Sprintf("%+v", client.Config{Key: "k", Rate: 7}); !strings.Contains(got, "Key:REDACTED PreviousKey: ") || !strings.Contains(got, "Rate:7") {
		t.Errorf("want the other settings, and which keys are set: %s", got)
	}
}
