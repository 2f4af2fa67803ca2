package main

import (
	"fmt"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/inbox"
)

const manySenders = 64

// receive loads Backstop's receivers. As with the peers, nothing is handed over meanwhile.
func (b *bench) receive(box *inbox.Inbox, senders int, events []event) figures {
	result := b.load(b.serve(must(backstop.New(box, settings(nil)))), senders, events)
	b.expectStored(box, events)
	return result
}

func (b *bench) expectStored(box *inbox.Inbox, events []event) {
	expect("acknowledged events that are not stored", len(must(box.Unknown(b.ctx, records(events)))), 0)
}

func (b *bench) backstopAcks(senders, n int) side {
	return func() figures { return b.receive(b.openInbox(b.newDB()), senders, b.events(n)) }
}

func (b *bench) peerAcks(open peer, poolSize, senders, n int) side {
	return func() figures {
		db, events := b.newDB(), b.events(n)
		keep, table := open(db, poolSize)
		result := b.load(b.serve(peerReceiver(keep)), senders, events)
		check(keep(events[0]))
		expect("rows in "+table+" after one duplicate", query[int](b.connect(db, ""), "SELECT count(*) FROM "+table), n)
		return result
	}
}

// bestPool tries a peer on a shorter load, since its best pool size depends on
// the cores and the disk. It returns the size, and the peer's name with it.
func (b *bench) bestPool(name string, open peer, n int) (best int, label string) {
	if b.engine == onSQLite {
		return 1, name
	}
	bestRate := 0.0
	for size := 4; size <= manySenders; size *= 2 {
		check(b.try(func(*bench) {
			if rate := b.peerAcks(open, size, manySenders, max(2, n/3))()["rate"]; rate > bestRate {
				best, bestRate = size, rate
			}
		}))
	}
	return best, fmt.Sprintf("%s, pool of %d", name, best)
}

func acks(b *bench) {
	n := b.size(10_000)
	// On SQLite the peers wait for the disk once a request, and the whole load would
	// take them minutes. They get a quarter of it, and so have smaller tables.
	peerN := n
	if b.engine == onSQLite {
		peerN = b.size(2500)
	}
	riverPool, riverName := b.bestPool("River", b.riverInsert, n)
	plainPool, plainName := b.bestPool("plain INSERT", b.plainInsert, n)
	results := b.interleave(
		b.backstopAcks(manySenders, n),
		b.peerAcks(b.riverInsert, riverPool, manySenders, peerN),
		b.peerAcks(b.plainInsert, plainPool, manySenders, peerN),
		func() figures {
			return b.load(b.serve(peerReceiver(func(event) error { return nil })), manySenders, b.events(n))
		},
	)
	ours, river, plain, ceiling := results[0], results[1], results[2], results[3]
	overRiver, overPlain := 5.0, 2.0
	if b.engine == onPostgres {
		overRiver, overPlain = 3, 1.5
	}
	const rate, tail = "Durable acknowledgements, 64 senders", "Their p99 latency"
	b.compare(rate, "/s", ours["rate"], riverName, river["rate"], atLeast(overRiver, "x"))
	b.compare(rate, "/s", ours["rate"], plainName, plain["rate"], atLeast(overPlain, "x"))
	b.compare(rate, "/s", ours["rate"], "verifying and storing nothing", ceiling["rate"], goal{})
	b.compare(tail, " ms", ours["p99"], riverName, river["p99"], below(1, "x"))
	b.compare(tail, " ms", ours["p99"], plainName, plain["p99"], below(1, "x"))
}

func oneSender(b *bench) {
	n := b.size(600)
	results := b.interleave(b.backstopAcks(1, n), b.peerAcks(b.riverInsert, 1, 1, n), b.peerAcks(b.plainInsert, 1, 1, n))
	const work = "Median latency, one sender"
	b.compare(work, " ms", results[0]["p50"], "River", results[1]["p50"], below(1, "x"))
	b.compare(work, " ms", results[0]["p50"], "plain INSERT", results[2]["p50"], goal{})
}
