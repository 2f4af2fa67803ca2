package rapideye

import (
	"context"
	"sync"
	"time"
)

const maxCached = 1024

// cache shares one fetch among concurrent callers, and keeps its result until
// the time that the fetch names. Failures are not kept.
type cache[V any] struct {
	mu      sync.Mutex
	kept    map[Ref]*fetch[V]
	running map[Ref]*fetch[V]
}

type fetch[V any] struct {
	done    chan struct{}
	cancel  context.CancelFunc
	waiters int

	value V
	until time.Time
	err   error
}

type fetchFunc[V any] func(context.Context) (value V, until time.Time, err error)

// get returns a kept value, or joins or starts a fetch. The fetch lasts while
// anyone waits for it, whoever started it.
func (c *cache[V]) get(ctx context.Context, key Ref, now time.Time, load fetchFunc[V]) (V, error) {
	c.mu.Lock()
	if f := c.kept[key]; f != nil && now.Before(f.until) {
		c.mu.Unlock()
		return f.value, nil
	}
	f := c.running[key]
	if f == nil {
		f = c.start(ctx, key, now, load)
	}
	f.waiters++
	c.mu.Unlock()

	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters == 0 && c.running[key] == f {
		f.cancel()
		delete(c.running, key)
	}
	var none V
	return none, ctx.Err()
}

func (c *cache[V]) start(ctx context.Context, key Ref, now time.Time, load fetchFunc[V]) *fetch[V] {
	if c.running == nil {
		c.kept, c.running = map[Ref]*fetch[V]{}, map[Ref]*fetch[V]{}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &fetch[V]{done: make(chan struct{}), cancel: cancel}
	c.running[key] = f
	go func() {
		defer close(f.done)
		defer cancel()
		f.value, f.until, f.err = load(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.running[key] != f {
			return
		}
		delete(c.running, key)
		if f.err == nil {
			c.makeRoom(now)
			c.kept[key] = f
		}
	}()
	return f
}

// makeRoom drops what has expired, and any other entry if that is not enough.
func (c *cache[V]) makeRoom(now time.Time) {
	for key, f := range c.kept {
		if !now.Before(f.until) {
			delete(c.kept, key)
		}
	}
	for key := range c.kept {
		if len(c.kept) < maxCached {
			return
		}
		delete(c.kept, key)
	}
}

func (c *cache[V]) forget(key Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.kept, key)
}
