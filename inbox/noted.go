package inbox

import (
	"maps"
	"sync"
	"time"
)

// noted remembers for a second what nearly every delivery would write again:
// that its vendor was heard from, and a standing watch that is a bare key.
// Besides the work, the locks on those few rows would make all commits take turns.
type noted struct {
	mu    sync.Mutex
	since time.Time
	keys  map[WatchKey]bool // a vendor alone stands for having heard from it
}

func (n *noted) has(key WatchKey, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.keys[key] && now.Sub(n.since).Abs() < time.Second
}

func (n *noted) add(keys map[WatchKey]bool, now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.keys == nil || now.Sub(n.since).Abs() >= time.Second {
		n.since, n.keys = now, make(map[WatchKey]bool)
	}
	maps.Copy(n.keys, keys)
}

func (n *noted) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keys = nil
}
