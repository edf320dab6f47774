// Package engine takes the step: given a key, it reads the record and AWS,
// decides what to do next, and saves that before doing it. It knows no kind of
// AWS resource; drivers do.
package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"konverge/internal/bucket"
	"konverge/internal/dispatch"
	"konverge/internal/driver/redact"
	"konverge/internal/pace"
	"konverge/internal/provider"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// maxAttempts bounds how often a step starts again after losing a race.
const maxAttempts = 8

// Engine is what steps need. It is safe for concurrent use.
type Engine struct {
	Store     *store.Store
	Manifests *bucket.Bucket
	Queue     *dispatch.Queue
	Bus       *dispatch.Bus
	Watcher   *dispatch.Watcher
	Providers *provider.Providers
	Pacer     *pace.Pacer
	// DriverFor gives the driver of a kind.
	DriverFor    func(kind string) redact.Driver
	Grace        time.Duration
	MaxDeletions int
	Now          func() time.Time
	Sleep        func(context.Context, time.Duration) error
	// Rand must be safe for concurrent use.
	Rand io.Reader
	Log  *slog.Logger

	urgent urgency
	routes sync.Map // datedRoute by routeKey
}

// trigger is why a step is taken.
type trigger struct {
	// look asks for a read of AWS even if the record is Ready, and check for a drift check.
	look, check bool
	// ask is the message's, when a queue asks.
	ask dispatch.Ask
	// poll is set when an execution asks.
	poll *dispatch.Poll
	// sent is the step's last send. It outlasts a lost race, so that the step need not wait for itself.
	sent *send
}

// Step takes one step for a key. An error means that its outcome could not be saved.
func (b *Batch) Step(ctx context.Context, key resource.Key, ask dispatch.Ask) error {
	_, err := b.step(ctx, key, trigger{look: ask.Depth == dispatch.Look, check: ask.Depth == dispatch.Check, ask: ask})
	return err
}

// step returns how long the calling execution should wait, or 0 if it should end.
func (b *Batch) step(ctx context.Context, key resource.Key, why trigger) (wait time.Duration, err error) {
	routine := why.check
	why.sent = new(send)
	for range maxAttempts {
		var entry *store.Entry
		if entry, err = b.Store.Get(ctx, key); err != nil {
			return 0, err
		}
		if why.poll != nil && why.poll.Watch != entry.Watch {
			return 0, nil
		}
		s := newStep(b, entry, why, routine && entry.Ready())
		if s.needless() {
			return 0, nil
		}
		wait, err = s.take(ctx)
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, errNotRoutine) {
			break
		}
		routine = false
	}
	return wait, err
}
