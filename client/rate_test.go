package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/internal/stub"
)

// window is a server that allows limit arrivals in any span, and answers slowly.
type window struct {
	limit int
	span  time.Duration

	mu       sync.Mutex
	arrivals []time.Time
	refused  int
}

func (s *window) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	n := len(s.arrivals)
	full := n >= s.limit && time.Since(s.arrivals[n-s.limit]) <= s.span
	if full {
		s.refused++
	} else {
		s.arrivals = append(s.arrivals, time.Now())
	}
	s.mu.Unlock()
	if full {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	time.Sleep(300 * time.Millisecond)
	ok(w, r)
}

// use is the share of the limit that was used, after the first span.
func (s *window) use() float64 {
	steady := s.arrivals[s.limit:]
	return float64(len(steady)-1) / steady[len(steady)-1].Sub(steady[0]).Seconds() / (float64(s.limit) / s.span.Seconds())
}

func flood(ctx context.Context, t testing.TB, c *acrelens.Client, calls int) {
	var all sync.WaitGroup
	for range calls {
		all.Go(func() {
			if _, err := c.GetBalance(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestSlidingWindowIsFilledButNeverPassed(t *testing.T) {
	for _, server := range []*window{{limit: 5, span: time.Second}, {limit: 100, span: time.Second}, {limit: 30, span: time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			var mu sync.Mutex
			var calls atomic.Int64
			cfg := stub.InMemory(func(w http.ResponseWriter, r *http.Request) {
				if calls.Add(1) <= 3 {
					time.Sleep(700 * time.Millisecond) // a slow handshake
				}
				httptrace.ContextClientTrace(r.Context()).WroteHeaders()
				mu.Lock()
				journey := time.Duration(random.Int64N(int64(25 * time.Millisecond)))
				mu.Unlock()
				time.Sleep(journey)
				server.ServeHTTP(w, r)
			})
			cfg.Rate, cfg.BackgroundShare = float64(server.limit)/server.span.Seconds(), 1
			flood(client.Background(t.Context()), t, connect(t, cfg), max(100, 10*server.limit))
			if server.refused > 0 || server.use() < 0.95 {
				t.Errorf("%d in %s: %d refused, %.3f of the limit used", server.limit, server.span, server.refused, server.use())
			}
		})
	}
}

func TestPersonGoesAheadOfABacklog(t *testing.T) {
	for _, share := range []float64{0.5, 1} {
		synctest.Test(t, func(t *testing.T) {
			server := &window{limit: 5, span: time.Second}
			cfg := stub.InMemory(server.ServeHTTP)
			cfg.BackgroundShare = share
			c := connect(t, cfg)
			var person sync.WaitGroup
			person.Go(func() {
				time.Sleep(20 * time.Second)
				start := time.Now()
				flood(t.Context(), t, c, 1)
				if took := time.Since(start); took >= time.Second {
					t.Errorf("share %v: a person waited %s", share, took)
				}
			})
			flood(client.Background(t.Context()), t, c, 300)
			person.Wait()
			if use := server.use(); server.refused > 0 || use > share+0.01 || use < share*0.95 {
				t.Errorf("share %v: used %.3f, %d refused", share, use, server.refused)
			}
		})
	}
}

func TestOne429PausesEveryoneAndRetriesTakeTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var arrivals []time.Duration
		start := time.Now()
		script := stub.Script(new(atomic.Int64), stub.Reply(429, "", "Retry-After", "10"), stub.Reply(500, ""), stub.Reply(500, ""), ok)
		cfg := stub.InMemory(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			arrivals = append(arrivals, time.Since(start))
			script(w, r)
		})
		cfg.RetryDelay = time.Millisecond
		flood(t.Context(), t, connect(t, cfg), 10)
		if len(arrivals) != 13 || arrivals[1] < 10*time.Second {
			t.Fatalf("arrivals: %v", arrivals)
		}
		for i := 1; i < len(arrivals); i++ {
			if arrivals[i]-arrivals[i-1] < 199*time.Millisecond {
				t.Fatalf("arrival %d is early: %v", i, arrivals)
			}
		}
	})
}

func TestCancelledCallsGiveTheirPlacesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, stub.InMemory(ok))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		var all sync.WaitGroup
		for range 100 {
			all.Go(func() { _, _ = c.GetBalance(ctx) })
			all.Go(func() { _, _ = c.GetBalance(client.Background(ctx)) })
		}
		all.Wait()
		start := time.Now()
		flood(client.Background(t.Context()), t, c, 1)
		if took := time.Since(start); took > 1200*time.Millisecond {
			t.Errorf("the next call took %s", took)
		}
	})
}

// BenchmarkRateLimit runs ten seconds' worth of calls over loopback, on real time.
func BenchmarkRateLimit(b *testing.B) {
	for _, limit := range []int{5, 100} {
		b.Run(fmt.Sprint(limit), func(b *testing.B) {
			for b.Loop() {
				server := &window{limit: limit, span: time.Second}
				cfg := stub.Serve(b, server.ServeHTTP)
				cfg.Rate, cfg.BackgroundShare = float64(limit), 1
				flood(client.Background(b.Context()), b, connect(b, cfg), 10*limit+1)
				b.ReportMetric(100*server.use(), "%limit")
				b.ReportMetric(float64(server.refused), "429s")
			}
		})
	}
}
