// Package dispatch sends what leaves a function: keys to the queues, events to
// the bus, and executions to the state machine.
package dispatch

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"konverge/internal/resource"
)

const (
	// MaxDelay is the longest that SQS holds a message back.
	MaxDelay = 15 * time.Minute
	// bulk is the most keys that one sender puts on the work queue at once.
	// More go to the background, so that an urgent change is not behind them.
	bulk = 100
	// keysPerMessage is how many background steps share an invocation.
	keysPerMessage = 16
	// batchLimit is SQS's and EventBridge's limit on entries a call.
	batchLimit = 10
)

// Message asks for a step of each key.
type Message struct {
	Keys  []resource.Key `json:"keys"`
	Depth Depth          `json:"depth,omitempty"`
}

// Depth is how much a step does for a resource that is Ready and unchanged.
type Depth string

// The depths.
const (
	// Plain makes no call to AWS.
	Plain Depth = ""
	// Look reads the resource, as when AWS has announced a change of it.
	Look Depth = "look"
	// Check also starts a drift detection, where a read alone cannot show drift.
	Check Depth = "check"
)

// Queue is the work queue and the background queue.
type Queue struct {
	client           *sqs.Client
	work, background string
}

// NewQueue opens the queues by URL.
func NewQueue(cfg aws.Config, work, background string) *Queue {
	return &Queue{sqs.NewFromConfig(cfg), work, background}
}

// Step asks for a step of each key now.
func (q *Queue) Step(ctx context.Context, keys ...resource.Key) error {
	if len(keys) > bulk {
		return q.send(ctx, q.background, Message{Keys: keys}, keysPerMessage, 0)
	}
	return q.send(ctx, q.work, Message{Keys: keys}, 1, 0)
}

// StepAfter asks for a step of one key after up to MaxDelay.
func (q *Queue) StepAfter(ctx context.Context, key resource.Key, depth Depth, delay time.Duration) error {
	return q.send(ctx, q.work, Message{Keys: []resource.Key{key}, Depth: depth}, 1, delay)
}

// Check asks for routine drift checks.
func (q *Queue) Check(ctx context.Context, keys []resource.Key) error {
	return q.send(ctx, q.background, Message{Keys: keys, Depth: Check}, keysPerMessage, 0)
}

func (q *Queue) send(ctx context.Context, url string, all Message, perMessage int, delay time.Duration) error {
	seconds := int32(math.Ceil(min(max(delay, 0), MaxDelay).Seconds()))
	for batch := range slices.Chunk(all.Keys, perMessage*batchLimit) {
		var entries []types.SendMessageBatchRequestEntry
		for keys := range slices.Chunk(batch, perMessage) {
			body := string(resource.Encode(Message{Keys: keys, Depth: all.Depth}))
			entries = append(entries, types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(len(entries))), MessageBody: &body, DelaySeconds: seconds})
		}
		out, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &url, Entries: entries})
		if err != nil {
			return fmt.Errorf("queue steps: %w", err)
		}
		if len(out.Failed) > 0 {
			return fmt.Errorf("queue steps: SQS refused %d of %d: %s", len(out.Failed), len(entries), aws.ToString(out.Failed[0].Code))
		}
	}
	return nil
}
