// Package sqs simulates SQS standard queues over the JSON protocol.
package sqs

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"konverge/internal/sandbox/sim"
	"konverge/internal/sandbox/wire"
)

const maxBatch = 10

// Service is SQS.
type Service struct {
	wire.JSON
	// Deliveries gives the extra delay of each copy of a sent message; none loses it.
	Deliveries func(r *wire.Request, queue, body string) []time.Duration
	// Reject may fail one entry of SendMessageBatch.
	Reject func(r *wire.Request, body string) *wire.Error

	world  *sim.World
	queues map[string]*Queue
}

// New returns the service with no queues.
func New(world *sim.World) *Service {
	s := &Service{world: world, queues: map[string]*Queue{}}
	s.Deliveries = func(*wire.Request, string, string) []time.Duration { return []time.Duration{0} }
	s.Reject = func(*wire.Request, string) *wire.Error { return nil }
	s.JSON = wire.JSON{Version: "1.0", Operations: map[string]wire.Handler{
		"SendMessage":        wire.JSONOp(s.sendMessage),
		"SendMessageBatch":   wire.JSONOp(s.sendBatch),
		"ReceiveMessage":     wire.JSONOp(s.receiveMessage),
		"DeleteMessage":      wire.JSONOp(s.deleteMessage),
		"GetQueueAttributes": wire.JSONOp(s.getAttributes),
		"GetQueueUrl":        wire.JSONOp(s.getURL),
	}, QueryCodes: map[string]string{"QueueDoesNotExist": "AWS.SimpleQueueService.NonExistentQueue"}}
	for _, code := range []string{"EmptyBatchRequest", "TooManyEntriesInBatchRequest", "BatchEntryIdsNotDistinct", "InvalidBatchEntryId", "BatchRequestTooLong"} {
		s.QueryCodes[code] = "AWS.SimpleQueueService." + code
	}
	return s
}

// AddQueue creates a queue. Its settings may be changed later.
func (s *Service) AddQueue(q *Queue) {
	q.world, q.messages = s.world, map[string]*Message{}
	s.queues[q.Name] = q
}

// Dump writes every message, one to a line.
func (s *Service) Dump(w io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		for _, m := range s.queues[name].Messages() {
			fmt.Fprintf(w, "message %s %s\n", name, m.Body)
		}
	}
}

func (s *Service) queue(r *wire.Request, url, action string) (*Queue, error) {
	q := s.queues[path.Base(url)]
	if q == nil || r.ARN("sqs", q.Name) != q.ARN() {
		return nil, wire.Errorf("QueueDoesNotExist", "The specified queue does not exist.")
	}
	return q, r.Allow("sqs:"+action, q.ARN())
}

func (s *Service) getURL(r *wire.Request, in *struct{ QueueName string }) (wire.Object, error) {
	q, err := s.queue(r, in.QueueName, "GetQueueUrl")
	if err != nil {
		return nil, err
	}
	return wire.Object{"QueueUrl": q.URL()}, nil
}

type receiveInput struct {
	QueueURL                                                           string
	MaxNumberOfMessages, WaitTimeSeconds                               int
	VisibilityTimeout                                                  *int
	AttributeNames, MessageSystemAttributeNames, MessageAttributeNames []string
}

func (s *Service) receiveMessage(r *wire.Request, in *receiveInput) (wire.Object, error) {
	q, err := s.queue(r, in.QueueURL, "ReceiveMessage")
	if err != nil {
		return nil, err
	}
	if in.MaxNumberOfMessages < 0 || in.MaxNumberOfMessages > maxBatch {
		return nil, wire.Errorf("InvalidParameterValue", "Value %d for parameter MaxNumberOfMessages is invalid. Reason: Must be between 1 and 10.", in.MaxNumberOfMessages)
	}
	var messages []wire.Object
	for _, m := range q.Receive(cmp.Or(in.MaxNumberOfMessages, 1), secondsOr(in.VisibilityTimeout, q.Visibility)) {
		messages = append(messages, wire.Object{
			"MessageId": m.ID, "ReceiptHandle": m.Receipt, "Body": m.Body, "MD5OfBody": m.Digest(),
			"Attributes": only(m.Attributes(), slices.Concat(in.AttributeNames, in.MessageSystemAttributeNames)),
		})
	}
	if messages == nil {
		return wire.Object{}, nil
	}
	return wire.Object{"Messages": messages}, nil
}

func secondsOr(seconds *int, fallback time.Duration) time.Duration {
	if seconds == nil {
		return fallback
	}
	return time.Duration(*seconds) * time.Second
}

func only(attributes map[string]string, names []string) map[string]string {
	maps.DeleteFunc(attributes, func(name, _ string) bool { return !slices.Contains(names, name) && !slices.Contains(names, "All") })
	return attributes
}

func (s *Service) deleteMessage(r *wire.Request, in *struct{ QueueURL, ReceiptHandle string }) (wire.Object, error) {
	q, err := s.queue(r, in.QueueURL, "DeleteMessage")
	if err != nil {
		return nil, err
	}
	id, _, ok := strings.Cut(in.ReceiptHandle, "/")
	if !ok {
		return nil, wire.Errorf("ReceiptHandleIsInvalid", "The input receipt handle is invalid.")
	}
	q.Delete(id)
	return wire.Object{}, nil
}

type attributesInput struct {
	QueueURL       string
	AttributeNames []string
}

func (s *Service) getAttributes(r *wire.Request, in *attributesInput) (wire.Object, error) {
	q, err := s.queue(r, in.QueueURL, "GetQueueAttributes")
	if err != nil {
		return nil, err
	}
	var visible, inFlight, delayed int
	for _, m := range q.messages {
		switch {
		case m.hidden == nil:
			visible++
		case m.Receives > 0:
			inFlight++
		default:
			delayed++
		}
	}
	attributes := map[string]string{
		"QueueArn":                              q.ARN(),
		"ApproximateNumberOfMessages":           strconv.Itoa(visible),
		"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(inFlight),
		"ApproximateNumberOfMessagesDelayed":    strconv.Itoa(delayed),
		"DelaySeconds":                          strconv.Itoa(int(q.Delay.Seconds())),
		"VisibilityTimeout":                     strconv.Itoa(int(q.Visibility.Seconds())),
		"MessageRetentionPeriod":                strconv.Itoa(int(q.Retention.Seconds())),
	}
	if q.DeadLetters != nil {
		attributes["RedrivePolicy"] = string(wire.Marshal(wire.Object{"deadLetterTargetArn": q.DeadLetters.ARN(), "maxReceiveCount": q.MaxReceives}))
	}
	return wire.Object{"Attributes": only(attributes, in.AttributeNames)}, nil
}
