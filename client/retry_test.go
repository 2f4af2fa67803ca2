package client_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/internal/stub"
)

func TestRetryAfterIsHonoured(t *testing.T) {
	const backoff = 0
	// synctest's clock starts at midnight on 1 January 2000.
	for value, want := range map[string]time.Duration{
		"7":                                7 * time.Second,
		" 060 ":                            time.Minute,
		"Sat, 01 Jan 2000 00:00:09 GMT":    9 * time.Second,
		"Saturday, 01-Jan-00 00:00:09 GMT": 9 * time.Second,
		"Sat Jan  1 00:00:09 2000":         9 * time.Second,
		"Fri, 31 Dec 1999 00:00:00 GMT":    backoff,
		"soon":                             backoff,
		"-5":                               backoff,
		"0":                                backoff,
	} {
		for _, status := range []int{429, 503} {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				c := connect(t, stub.InMemory(stub.Script(new(atomic.Int64), stub.Reply(status, "", "Retry-After", value), ok)))
				_, err := c.GetBalance(t.Context())
				took := time.Since(start)
				if err != nil || want != backoff && took != want || want == backoff && (took < 250*time.Millisecond || took > 751*time.Millisecond) {
					t.Errorf("%d with %q: took %s, error %v", status, value, took, err)
				}
			})
		}
	}
}

func TestLongRetryAfterIsAPromptError(t *testing.T) {
	for value, want := range map[string]time.Duration{"3600": time.Hour, "99999999999999999999": math.MaxInt64} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			start := time.Now()
			c := connect(t, stub.InMemory(stub.Script(&calls, stub.Reply(429, "", "Retry-After", value), ok)))
			for range 2 {
				_, err := c.GetBalance(t.Context())
				if !errors.Is(err, client.ErrRateLimited) || asError(t, err).RetryAfter != want || time.Since(start) > 0 || calls.Load() != 1 {
					t.Fatalf("got %v after %s and %d calls", err, time.Since(start), calls.Load())
				}
			}
			time.Sleep(time.Minute)
			if _, err := c.GetBalance(t.Context()); err != nil {
				t.Errorf("a minute later: %v", err)
			}
		})
	}
}

func TestDeadlineKeepsTheLastFailure(t *testing.T) {
	down := stub.Reply(503, `{"error":{"code":"internal_error"}}`)
	for name, tune := range map[string]func(*client.Config){
		"during a backoff":      func(cfg *client.Config) { cfg.RetryDelay = time.Minute },
		"before the next token": func(cfg *client.Config) { cfg.Rate = 0.01 },
		"during an attempt":     func(*client.Config) {},
	} {
		synctest.Test(t, func(t *testing.T) {
			cfg := stub.InMemory(stub.Script(new(atomic.Int64), down, stub.Hang))
			tune(&cfg)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			_, err := connect(t, cfg).GetBalance(ctx)
			if !errors.Is(err, context.DeadlineExceeded) || asError(t, err).Code != "internal_error" {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestEachCallHasItsOwnBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen sync.Map
		cfg := stub.InMemory(func(w http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.URL.Path, true); !again {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		cfg.Rate = 1000
		c := connect(t, cfg)
		time.Sleep(time.Hour) // longer than the backoff library's default patience
		start := time.Now()
		var calls sync.WaitGroup
		for _, path := range "abcdefghij" {
			calls.Go(func() {
				if _, err := c.Do(t.Context(), client.Request{Path: string(path)}); err != nil || time.Since(start) > 751*time.Millisecond {
					t.Errorf("took %s, error %v", time.Since(start), err)
				}
			})
		}
		calls.Wait()
	})
}

func TestRetriesOutlastFifteenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		cfg := stub.InMemory(stub.Script(&calls, stub.Reply(503, "")))
		cfg.MaxAttempts = 1000
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		_, err := connect(t, cfg).GetBalance(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Hour || calls.Load() > 130 {
			t.Errorf("got %v after %s and %d calls", err, time.Since(start), calls.Load())
		}
	})
}

func TestLongRetryAfterStopsCallsThatWereQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := connect(t, stub.InMemory(stub.Script(&calls, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Millisecond) // until the others are in the queue
			stub.Reply(429, "", "Retry-After", "3600")(w, r)
		})))
		var all sync.WaitGroup
		for range 10 {
			all.Go(func() {
				if _, err := c.GetBalance(t.Context()); !errors.Is(err, client.ErrRateLimited) {
					t.Errorf("got %v", err)
				}
			})
		}
		all.Wait()
		if calls.Load() != 1 {
			t.Errorf("%d requests were sent, want only the one that was refused", calls.Load())
		}
	})
}

func TestTheRestOfALongRetryAfterIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := connect(t, stub.InMemory(stub.Script(new(atomic.Int64), stub.Reply(429, "", "Retry-After", "61"), ok)))
		_, refused := c.GetBalance(t.Context())
		time.Sleep(2 * time.Second)
		if _, err := c.GetBalance(t.Context()); !errors.Is(refused, client.ErrRateLimited) || err != nil || time.Since(start) != 61*time.Second {
			t.Errorf("got %v, then %v after %s", refused, err, time.Since(start))
		}
	})
}
