package sim

import (
	"container/heap"
	"time"
)

// Timer is a callback that waits for its time. Timers due together run in the order they were set.
type Timer struct {
	world    *World
	at       time.Time
	sequence uint64
	index    int // in the heap; -1 once fired or stopped
	fn       func()
}

// After runs fn, with the lock held, once d has passed. It never runs fn before returning.
func (w *World) After(d time.Duration, fn func()) *Timer {
	w.sequence++
	t := &Timer{world: w, at: w.Now().Add(max(d, 0)), sequence: w.sequence, fn: fn}
	heap.Push(&w.timers, t)
	if t.index == 0 {
		select {
		case w.reorder <- struct{}{}:
		default:
		}
	}
	return t
}

// Every runs fn at the end of each period.
func (w *World) Every(period time.Duration, fn func()) {
	w.After(period, func() {
		w.Every(period, fn)
		fn()
	})
}

// Stop cancels the timer and reports whether it was still waiting. A nil timer is stopped already.
func (t *Timer) Stop() bool {
	if t == nil || t.index < 0 {
		return false
	}
	heap.Remove(&t.world.timers, t.index)
	return true
}

type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	if order := h[i].at.Compare(h[j].at); order != 0 {
		return order < 0
	}
	return h[i].sequence < h[j].sequence
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.index = -1
	return t
}
