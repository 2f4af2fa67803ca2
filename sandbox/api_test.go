package sandbox_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/backstop/backstop/sandbox"
)

func TestKeys(t *testing.T) {
	const list = "/v1/inspections?workspace_id=w"
	w := setup(t, sandbox.Config{})
	verdicts := func(path string, keys ...string) []string {
		return each(keys, func(key string) string { return w.get(key, path).verdict() })
	}
	first, second := w.RapidEye.Key(), w.RapidEye.RotateKey()
	equal(t, "in a rotation", verdicts(list, first, second, "", w.AcreLens.Key()),
		[]string{"OK", "OK", "Unauthorized invalid_key", "Unauthorized invalid_key"})
	third := w.RapidEye.RotateKey()
	equal(t, "a third key", verdicts(list, first, second, third), []string{"Forbidden key_revoked", "OK", "OK"})
	ok(t, w.RapidEye.RevokeKey(second))
	ok(t, w.RapidEye.SetScopes(third, "read:reservations"))
	equal(t, "revoked, and out of scope", verdicts(list, second, third), []string{"Forbidden key_revoked", "Forbidden insufficient_scope"})
	refused(t, w.RapidEye.RevokeKey("other"), "never issued")
	refused(t, w.RapidEye.SetScopes(third, "inspections"), "choose from")

	key := w.AcreLens.Key()
	equal(t, "X-API-Key", w.fetch(http.MethodGet, "/v1/balance", "", "X-API-Key", key).status, 200)
	ok(t, w.AcreLens.RevokeKey(key))
	equal(t, "AcreLens", verdicts("/v1/balance", key), []string{"Unauthorized unauthorized"})
	equal(t, "health", verdicts("/v1/health", ""), []string{"OK"})
}

func TestRateLimit(t *testing.T) {
	w := setup(t, sandbox.Config{})
	w.AcreLens.SetRateLimit(2, h)
	headers := func(a answer) []string {
		return append(each([]string{"X-RateLimit-Limit", "X-RateLimit-Remaining"}, a.header.Get), a.verdict())
	}
	equal(t, "first", headers(w.report("r")), []string{"2", "1", "Not Found not_found"})
	equal(t, "second", headers(w.report("r")), []string{"2", "0", "Not Found not_found"})
	w.Advance(week) // The window is of real time.
	third := w.report("r")
	equal(t, "third", headers(third), []string{"2", "0", "Too Many Requests rate_limit_exceeded"})
	if wait := must(time.ParseDuration(third.header.Get("Retry-After") + "s")); wait < 58*m || wait > h {
		t.Errorf("Retry-After is %v", wait)
	}
	equal(t, "request id", third.body.Get("error.request_id").Str, third.header.Get("X-Request-Id"))
	equal(t, "health", w.get(w.AcreLens.Key(), "/v1/health").status, 200)
	w.AcreLens.RotateKey()
	equal(t, "another key", w.report("r").status, 404)
	equal(t, "stats", w.AcreLens.Stats(), sandbox.Stats{Calls: map[string]int{"GET /v1/reports/{id}": 4, "GET /v1/health": 1}, RateLimited: 1})
}

// A call reached the fake between its start and its end, so these bounds hold on a machine of any speed.
func TestTheWindowSlides(t *testing.T) {
	const limit, window = 3, 30 * time.Millisecond
	w := setup(t, sandbox.Config{})
	w.RapidEye.SetRateLimit(limit, window)
	var starts, ends []time.Time
	for len(starts) < 4*limit {
		start, code := time.Now(), w.listing("").status
		end, oldest := time.Now(), len(starts)-limit
		switch {
		case code != http.StatusOK && (oldest < 0 || start.Sub(ends[oldest]) > window):
			t.Fatalf("got %d with room in the window", code)
		case code == http.StatusOK && oldest >= 0 && end.Sub(starts[oldest]) < window:
			t.Fatal("one request too many in a window")
		case code == http.StatusOK:
			starts, ends = append(starts, start), append(ends, end)
			time.Sleep(window / 5) // Spread out, a sliding window differs from a fixed one.
		}
	}
}
