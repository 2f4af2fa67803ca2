package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

// The table has no unique constraint, so nothing but Backstop keeps an effect single.
const createEffects = `CREATE TABLE effects (turn BIGINT, type TEXT, id TEXT, revision BIGINT,
	workspace TEXT, task TEXT, at BIGINT, reference TEXT, items BIGINT, failed BIGINT, polled BOOLEAN, late BOOLEAN)`

var errOnPurpose = errors.New("the handler failed on purpose")

// Each callback names its own type, so that an event given to the wrong one shows.
func (p *partner) rapidEyeFuncs() webhook.RapidEyeFuncs {
	stage := func(eventType, id, workspace, task string, at *time.Time) effect {
		return effect{fact: fact{eventType: eventType, id: id}, details: details{workspace: workspace, task: task, at: at.Unix()}}
	}
	return webhook.RapidEyeFuncs{
		InspectionRecordingCompleted: func(ctx context.Context, ev inbox.Event, in rapideye.InspectionRecordingCompleted) error {
			return p.handle(ctx, ev, stage(recorded, in.InspectionID, in.WorkspaceID, in.TaskID, in.RecordedAt))
		},
		InspectionCompleted: func(ctx context.Context, ev inbox.Event, in rapideye.InspectionCompleted) error {
			return p.handle(ctx, ev, stage("inspection.completed", in.InspectionID, in.WorkspaceID, in.TaskID, in.CompletedAt))
		},
		InspectionFailed: func(ctx context.Context, ev inbox.Event, in rapideye.InspectionFailed) error {
			return p.handle(ctx, ev, stage("inspection.failed", in.InspectionID, in.WorkspaceID, in.TaskID, in.CompletedAt))
		},
		Reservation: func(ctx context.Context, ev inbox.Event, in rapideye.ReservationEvent) error {
			return p.handle(ctx, ev, effect{
				fact:    fact{in.EventType, in.Reservation.ReservationID, int(*in.Reservation.Revision)},
				details: details{workspace: in.WorkspaceID, at: in.OccurredAt.Unix()},
			})
		},
		Unknown: p.unknown,
	}
}

func (p *partner) acreLensFuncs() webhook.AcreLensFuncs {
	return webhook.AcreLensFuncs{
		ReportCompleted: func(ctx context.Context, ev inbox.Event, report acrelens.Report) error {
			return p.handle(ctx, ev, effect{fact: fact{eventType: "report.completed", id: report.ReportID}})
		},
		ReportFailed: func(ctx context.Context, ev inbox.Event, report acrelens.ReportFailed) error {
			return p.handle(ctx, ev, effect{fact: fact{eventType: "report.failed", id: report.ReportID}})
		},
		BatchCompleted: func(ctx context.Context, ev inbox.Event, batch acrelens.BatchCompleted) error {
			return p.handle(ctx, ev, effect{
				fact:    fact{eventType: batchCompleted, id: batch.BatchID},
				details: details{items: len(batch.Items), failed: batch.FailedCount},
			})
		},
		Unknown: p.unknown,
	}
}

// unknown leaves an effect that no truth matches.
func (p *partner) unknown(ctx context.Context, ev inbox.Event, _ []byte) error {
	return p.handle(ctx, ev, effect{fact: fact{eventType: ev.Type, id: ev.ID}})
}

// handle stores the effect, but fails one attempt in ten: before its
// transaction, inside it, or after it has committed.
func (p *partner) handle(ctx context.Context, ev inbox.Event, e effect) error {
	p.countDown()
	attempt := fnv.New64a()
	fmt.Fprint(attempt, ev.ID, ev.Attempts)
	fate := rand.New(rand.NewPCG(p.seed, attempt.Sum64())).IntN(100)
	switch {
	case fate < 4:
		return errOnPurpose
	case fate < 5:
		panic(errOnPurpose)
	}

	// SQLite has one writer, and those who wait for it inside SQLite sleep.
	if !p.db.IsPostgres() {
		p.sqliteTurn.Lock()
		defer p.sqliteTurn.Unlock()
	}
	tx, err := p.Inbox().DB().BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, `INSERT INTO effects VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		p.turn.Add(1), e.eventType, e.id, e.revision, e.workspace, e.task, e.at, ev.Reference, e.items, e.failed,
		ev.Source == inbox.SourcePoll, ev.Late)
	if err != nil {
		return err
	}
	if err := inbox.Complete(ctx, tx, ev); err != nil {
		return err
	}
	if fate < 8 {
		return errOnPurpose
	}
	if err := tx.Commit(); err != nil || fate >= 10 {
		return err
	}
	return errOnPurpose
}

// effects returns what the handlers committed, in the order of handling.
func (p *partner) effects() (all []effect) {
	rows, err := p.Inbox().DB().QueryContext(p.t.Context(),
		`SELECT type, id, revision, workspace, task, at, reference, items, failed, polled, late FROM effects ORDER BY turn`)
	must(p.t, err)
	defer rows.Close()
	for rows.Next() {
		var e effect
		must(p.t, rows.Scan(&e.eventType, &e.id, &e.revision, &e.workspace, &e.task, &e.at, &e.reference, &e.items, &e.failed, &e.polled, &e.late))
		all = append(all, e)
	}
	must(p.t, rows.Err())
	return all
}
