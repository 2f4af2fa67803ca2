package sandbox_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/backstop/backstop/sandbox"
)

var epoch = time.Date(2026, 9, 1, 8, 0, 0, 0, time.UTC)

const anOrder = `{"address":"9 Mesa Rd","state":"NM","mode":"off_grid"}`

// world is a sandbox whose webhooks go to a receiver that notes them.
type world struct {
	*sandbox.Sandbox
	t        *testing.T
	receiver string

	mu      sync.Mutex
	arrived []arrival
	answer  http.HandlerFunc
}

type arrival struct {
	after  time.Duration // since epoch
	path   string
	header http.Header
	body   gjson.Result
}

func (a arrival) eventType() string {
	return a.header.Get("X-AcreLens-Event") + a.body.Get("event_type").Str
}

func setup(t *testing.T, cfg sandbox.Config) *world {
	t.Helper()
	w := &world{t: t}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.receiver = server.URL
	cfg.Start, cfg.RapidEye.WebhookURL, cfg.AcreLens.WebhookURL = epoch, server.URL+"/rapideye", server.URL+"/acrelens"
	if cfg.RateLimit == 0 {
		cfg.RateLimit = sandbox.NoLimit
	}
	w.Sandbox = must(sandbox.Start(cfg))
	t.Cleanup(func() { ok(t, w.Close()) })
	return w
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	w.arrived = append(w.arrived, arrival{w.Now().Sub(epoch), r.URL.Path, r.Header, gjson.ParseBytes(body)})
	answer := w.answer
	w.mu.Unlock()
	if answer != nil {
		answer(rw, r)
	}
}

func (w *world) answerWith(h http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = h
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
	}
}

// advance moves the clock and returns the webhooks that came since the last call.
func (w *world) advance(d time.Duration) []arrival {
	w.Advance(d)
	w.mu.Lock()
	defer w.mu.Unlock()
	arrived := w.arrived
	w.arrived = nil
	return arrived
}

type answer struct {
	status int
	header http.Header
	body   gjson.Result
	raw    []byte
	err    error // from reading the body
}

// verdict is the status and any error code, such as "403 key_revoked".
func (a answer) verdict() string {
	return strings.TrimSpace(http.StatusText(a.status) + " " + a.body.Get("error.code").Str)
}

func (w *world) fetch(method, url, body string, header ...string) answer {
	w.t.Helper()
	if strings.HasPrefix(url, "/") {
		url = w.URL() + url
	}
	req := must(http.NewRequestWithContext(w.t.Context(), method, url, strings.NewReader(body)))
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	ok(w.t, err)
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, gjson.ParseBytes(raw), raw, err}
}

func (w *world) get(key, path string) answer {
	w.t.Helper()
	return w.fetch(http.MethodGet, path, "", "Authorization", "Bearer "+key)
}

func (w *world) submit(path, body string, header ...string) answer {
	w.t.Helper()
	return w.fetch(http.MethodPost, path, body, append(header, "Authorization", "Bearer "+w.AcreLens.Key())...)
}

func (w *world) listing(query string) answer {
	w.t.Helper()
	return w.get(w.RapidEye.Key(), "/v1/inspections?workspace_id=ws_sandbox"+query)
}

func (w *world) report(id string) answer {
	w.t.Helper()
	return w.get(w.AcreLens.Key(), "/v1/reports/"+id)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, hint string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), hint) {
		t.Errorf("want an error with %q, got %v", hint, err)
	}
}

func each[In, Out any](items []In, f func(In) Out) (out []Out) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

func types(arrived []arrival) []string { return each(arrived, arrival.eventType) }

func times(arrived []arrival) []time.Duration {
	return each(arrived, func(a arrival) time.Duration { return a.after })
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
