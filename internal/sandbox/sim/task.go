package sim

import (
	"context"
	"errors"
	"time"
)

// ErrClosed is what a sleeper gets when the world closes.
var ErrClosed = errors.New("the sandbox is closed")

// Task is code that runs outside the lock. Advance fires no timer while a task runs, so on a
// virtual clock tasks take turns: the next starts when this one ends or sleeps.
type Task struct {
	world    *World
	sleepers int
	ended    bool
	counted  bool
}

// Go runs fn in a goroutine, without the lock. To keep turns, call it from a timer, once.
func (w *World) Go(fn func()) *Task {
	t := &Task{world: w}
	t.recount()
	go func() {
		defer w.Do(t.End)
		fn()
	}()
	return t
}

// End stops the world from waiting for the task, whether or not its goroutine has returned.
func (t *Task) End() {
	t.ended = true
	t.recount()
}

func (t *Task) recount() {
	running := !t.ended && t.sleepers == 0
	switch {
	case running && !t.counted:
		t.world.running++
	case !running && t.counted:
		t.world.running--
		t.world.idle.Broadcast()
	}
	t.counted = running
}

// Sleep parks the task for d while others run. The caller must not hold the lock.
func (t *Task) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w, woken := t.world, make(chan struct{})
	wake := func() {
		t.sleepers--
		t.recount()
		close(woken)
	}
	var timer *Timer
	w.Do(func() {
		timer = w.After(d, wake)
		t.sleepers++
		t.recount()
	})
	select {
	case <-woken:
		return nil
	case <-w.closed:
		return ErrClosed
	case <-ctx.Done():
		w.Do(func() {
			if timer.Stop() {
				wake()
			}
		})
		return ctx.Err()
	}
}

// Sleep holds up a caller that is not a task. Nobody else would move a virtual clock, so there
// it advances the clock itself. The caller must not hold the lock.
func (w *World) Sleep(ctx context.Context, d time.Duration) error {
	if w.virtual {
		w.Advance(d)
		return ctx.Err()
	}
	return (&Task{world: w, ended: true}).Sleep(ctx, d)
}
