// Package engine takes the step: given a key, it reads the record and AWS,
// decides what to do next, and saves that before doing it. It knows no kind of
// AWS resource; drivers do.
package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"konverge/internal/bucket"
	"konverge/internal/dispatch"
	"konverge/internal/driver"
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
	// DriverFor gives the driver of a kind.
	DriverFor    func(kind string) driver.Driver
	Grace        time.Duration
	MaxDeletions int
	Now          func() time.Time
	// Rand must be safe for concurrent use.
	Rand io.Reader
	Log  *slog.Logger
}

// trigger is why a step is taken.
type trigger struct {
	// look asks for a read of AWS even if the record is Ready, and check for a drift check.
	look, check bool
	// poll is set when an execution asks.
	poll *dispatch.Poll
}

// Step takes one step for a key. An error means that its outcome could not be saved.
func (b *Batch) Step(ctx context.Context, key resource.Key, depth dispatch.Depth) error {
	_, err := b.step(ctx, key, trigger{look: depth == dispatch.Look, check: depth == dispatch.Check})
	return err
}

// Poll takes one step for an execution, and tells it whether and how long to wait.
func (e *Engine) Poll(ctx context.Context, poll dispatch.Poll) (dispatch.Poll, error) {
	wait, err := e.NewBatch().step(ctx, poll.Key, trigger{poll: &poll})
	poll.Polls++
	poll.WaitSeconds, poll.Done = int(wait/time.Second), wait == 0
	return poll, err
}

// step returns how long the calling execution should wait, or 0 if it should end.
func (b *Batch) step(ctx context.Context, key resource.Key, why trigger) (wait time.Duration, err error) {
	routine := why.check
	for range maxAttempts {
		var entry *store.Entry
		if entry, err = b.Store.Get(ctx, key); err != nil {
			return 0, err
		}
		if why.poll != nil && why.poll.Watch != entry.Watch {
			return 0, nil
		}
		s := newStep(b, entry, why, routine && entry.Ready())
		wait, err = s.take(ctx)
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, errNotRoutine) {
			break
		}
		routine = false
	}
	return wait, err
}
