package sandbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"konverge/internal/sandbox"
	"konverge/internal/sandbox/lambda"
)

var workQueue = new("https://sqs.us-east-1.amazonaws.com/123456789012/work")

func send(config aws.Config, bodies ...string) {
	in := &sqs.SendMessageBatchInput{QueueUrl: workQueue}
	for i, body := range bodies {
		in.Entries = append(in.Entries, sqstypes.SendMessageBatchRequestEntry{Id: new(fmt.Sprint(i)), MessageBody: &body})
	}
	must(sqs.NewFromConfig(config).SendMessageBatch(ctx, in))
}

// worker deploys a function that handles each message by itself.
func worker(handle func(context.Context, sandbox.Runtime, string) error) map[string]function {
	return map[string]function{"worker": func(ctx context.Context, rt sandbox.Runtime, payload json.RawMessage) (any, error) {
		var event events.SQSEvent
		var response events.SQSEventResponse
		err := json.Unmarshal(payload, &event)
		for _, m := range event.Records {
			if handle(ctx, rt, m.Body) != nil {
				response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
			}
		}
		return response, err
	}}
}

func kinds(s *sandbox.Sandbox) (kinds []string) {
	for _, f := range s.Failures() {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func TestQueueRetriesOnlyWhatFailed(t *testing.T) {
	var seen []string
	s := start(t, worker(func(_ context.Context, rt sandbox.Runtime, body string) error {
		seen = append(seen, body+rt.Now().Format("@04"))
		return map[string]error{"bad": io.EOF}[body]
	}))
	send(s.AWS(), "good", "bad")
	client := sqs.NewFromConfig(s.AWS())
	must(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: workQueue, MessageBody: new("late"), DelaySeconds: 900}))
	_, err := client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: workQueue, MessageBody: new("x"), DelaySeconds: 901})
	wantCode(t, err, "InvalidParameterValue")
	s.Advance(time.Hour)
	equal(t, seen, []string{"good@00", "bad@00", "bad@01", "bad@02", "late@15"})
	equal(t, len(s.DeadLetters()), 1)

	dead := must(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("konverge-Dead")})).QueueUrl
	equal(t, must(client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: dead, AttributeNames: []sqstypes.QueueAttributeName{"All"}})).Attributes["ApproximateNumberOfMessages"], "1")
	m := must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: dead})).Messages[0]
	equal(t, *m.Body, "bad")
	must(client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: dead, ReceiptHandle: m.ReceiptHandle}))
	equal(t, s.DeadLetters(), nil)
}

func TestSleepersTakeTurnsWithinTheConcurrencyLimit(t *testing.T) {
	var seen []string
	s := start(t, worker(func(ctx context.Context, rt sandbox.Runtime, body string) error {
		seen = append(seen, body+rt.Now().Format("@05"))
		return rt.Sleep(ctx, time.Second)
	}))
	send(s.AWS(), "a", "b", "c", "d", "e")
	s.Advance(time.Minute)
	equal(t, seen, []string{"a@00", "c@00", "b@01", "d@01", "e@02"})
}

func TestFaultsOnCalls(t *testing.T) {
	for name, c := range map[string]struct {
		fault    sandbox.Fault
		items    int
		statuses []int
		failures []string
	}{
		"the SDK retries a throttle": {sandbox.Fault{Mode: sandbox.Throttle, Count: 2}, 2, []int{400, 400, 200, 200}, nil},
		"fail before":                {sandbox.Fault{Code: "Broken", Skip: 1}, 1, []int{200, 400}, nil},
		"fail after":                 {sandbox.Fault{Code: "Broken", When: sandbox.After, Body: "second"}, 2, []int{200, 400}, nil},
		"crash before":               {sandbox.Fault{Mode: sandbox.Crash}, 0, []int{0}, []string{lambda.Crash}},
		"crash after":                {sandbox.Fault{Mode: sandbox.Crash, When: sandbox.After}, 1, []int{0}, []string{lambda.Crash}},
		"resume late":                {sandbox.Fault{Mode: sandbox.Delay, Delay: 29 * time.Second, Count: 1}, 2, []int{200, 200}, nil},
		"resume too late":            {sandbox.Fault{Mode: sandbox.Delay, Delay: 31 * time.Second}, 0, nil, []string{lambda.Timeout}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, worker(func(_ context.Context, rt sandbox.Runtime, _ string) error {
				// These calls ignore the invocation's context, and must be stopped all the same.
				client := dynamodb.NewFromConfig(rt.AWS)
				return errors.Join(putItem(client, "pk", "mine", "sk", "first"), putItem(client, "pk", "mine", "sk", "second"))
			}))
			c.fault.Caller = "worker"
			s.AddFault(c.fault)
			send(s.AWS(), "go")
			s.Advance(59 * time.Second)
			var statuses []int
			for _, call := range s.CallsSince(1) {
				statuses = append(statuses, call.Status)
			}
			equal(t, statuses, c.statuses)
			equal(t, strings.Count(s.Dump(), "item konverge"), c.items)
			equal(t, kinds(s), c.failures)
		})
	}
}

func TestFunctionsHaveOnlyTheirRolesPermissions(t *testing.T) {
	var codes []string
	s := start(t, worker(func(_ context.Context, rt sandbox.Runtime, body string) error {
		_, err := assume(rt.AWS, otherRole)
		codes = append(codes, code(putItem(dynamodb.NewFromConfig(rt.AWS), "pk", body, "sk", "s")), code(err))
		return nil
	}))
	send(s.AWS(), "mine", "yours")
	s.Advance(0)
	equal(t, codes, []string{"", "AccessDenied", "AccessDeniedException", "AccessDenied"})
}

func TestLoopDetection(t *testing.T) {
	for setting, want := range map[string]int{"Terminate": 16, "Allow": 20} {
		runs := 0
		options := testOptions(worker(func(_ context.Context, rt sandbox.Runtime, body string) error {
			if runs++; runs < 20 {
				send(rt.AWS, body)
			}
			return nil
		}))
		options.Parameters = map[string]string{"Loops": setting}
		deployed := deploy(t, options)
		send(deployed.AWS(), "again")
		deployed.Advance(time.Hour)
		equal(t, runs, want)
	}
}

func publish(config aws.Config, source string, details ...string) (codes []string) {
	in := &eventbridge.PutEventsInput{}
	for _, detail := range details {
		in.Entries = append(in.Entries, eventtypes.PutEventsRequestEntry{Source: &source, DetailType: new("Test"), Detail: &detail})
	}
	for _, entry := range must(eventbridge.NewFromConfig(config).PutEvents(ctx, in)).Entries {
		codes = append(codes, aws.ToString(entry.ErrorCode))
	}
	return codes
}

func TestEventsReachMatchingRules(t *testing.T) {
	var seen []string
	s := start(t, map[string]function{"listener": func(_ context.Context, _ sandbox.Runtime, payload json.RawMessage) (any, error) {
		var event struct{ Detail struct{ Kind string } }
		err := json.Unmarshal(payload, &event)
		seen = append(seen, event.Detail.Kind)
		return nil, err
	}})
	s.AddFault(sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Drop, Body: "lost"})
	s.AddFault(sandbox.Fault{On: sandbox.OnEvent, Mode: sandbox.Duplicate, Source: "my.app", Body: "twice", Delay: time.Second})
	s.AddFault(sandbox.Fault{On: sandbox.OnEntry, Body: "refused"})
	equal(t, publish(s.AWS(), "my.app", `{"kind":"twice"}`, `{"kind":"once"}`, `{"kind":"noise"}`, `{"kind":"x","muted":1}`, `{}`, `{"kind":"lost"}`, `{"kind":"refused"}`, `[`),
		[]string{"", "", "", "", "", "", "InternalFailure", "MalformedDetail"})
	equal(t, publish(s.AWS(), "aws.s3", `{}`), []string{"NotAuthorizedForSourceException"})
	publish(s.AWS(), "your.app", `{"kind":"other source"}`)
	publish(must(assume(s.AWS(), otherRole)), "my.app", `{"kind":"other account"}`)
	s.Advance(time.Second)
	equal(t, seen, []string{"twice", "once", "twice"})
}

func TestAsyncInvocationIsRetriedTwice(t *testing.T) {
	s := start(t, map[string]function{"listener": func(context.Context, sandbox.Runtime, json.RawMessage) (any, error) { panic("broken") }})
	put(s, *bucket, "a.yaml", "")
	s.Advance(3 * time.Minute)
	equal(t, kinds(s), []string{lambda.Panic, lambda.Panic, lambda.Panic})
	equal(t, strings.Contains(s.DeadLetters()[0].Body, "RetriesExhausted"), true)
}

func TestASeedAlwaysPlaysOutTheSame(t *testing.T) {
	play := func(seed int64) string {
		options := testOptions(worker(func(ctx context.Context, rt sandbox.Runtime, body string) error {
			random := must(io.ReadAll(io.LimitReader(rt.Rand, 1)))[0]
			return errors.Join(rt.Sleep(ctx, time.Duration(random)*time.Millisecond),
				putItem(dynamodb.NewFromConfig(rt.AWS), "pk", "mine", "sk", "last", "by", fmt.Sprint(body, random)))
		}))
		options.Seed = seed
		s := deploy(t, options)
		put(s, *bucket, "a.yaml", "")
		send(s.AWS(), "a", "b", "c", "d", "e", "f")
		s.Advance(time.Minute)
		calls := s.Calls()
		for i := range calls {
			calls[i].Body = "" // the SDK writes a map's members in any order
		}
		return fmt.Sprint(calls) + s.Dump()
	}
	equal(t, play(1), play(1))
	equal(t, play(1) == play(2), false)
}

func TestOnTheWallClockWorkRunsUnaskedAndConcurrently(t *testing.T) {
	var late atomic.Bool
	meeting, met := make(chan struct{}), make(chan struct{})
	s := must(sandbox.New(testOptions(worker(func(ctx context.Context, rt sandbox.Runtime, body string) error {
		switch body {
		case "host":
			meeting <- struct{}{}
		case "guest":
			<-meeting
			close(met)
		case "late":
			late.Store(rt.Sleep(ctx, 20*time.Second) == nil)
		}
		return nil
	}))))
	defer s.Close()
	s.AddFault(sandbox.Fault{On: sandbox.OnMessage, Mode: sandbox.Delay, Delay: time.Hour, Body: "late"})
	send(s.AWS(), "host", "filler", "guest", "late")
	<-met
	s.Advance(2 * time.Hour)
	equal(t, late.Load(), true)
	equal(t, s.Failures(), nil)
}

func TestMistakesInTheTemplateAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"VisibilityTimeout: 60", "VisibilityTimeout: 10", "less than the function's timeout"},
		{`"sqs:*"`, "sqs:SendMessage", "sqs:ReceiveMessage"},
		{"QueueName: work", "FifoQueue: true", `does not model the property "FifoQueue"`},
		{"dynamodb:LeadingKeys", "aws:SourceIp", "condition key"},
		{"{suffix: .yaml}", "{cidr: x}", "event pattern"},
		{"!Ref Work", "!Ref Nothing", "Nothing"},
		{"infra/machine.json", "infra/absent.json", "absent.json"},
		{", states.amazonaws.com", "", "trusts states.amazonaws.com"},
		{"build/task", "build/other", "no code"},
	} {
		options := testOptions(nil)
		options.Template = []byte(strings.Replace(string(options.Template), c[0], c[1], 1))
		_, err := sandbox.New(options)
		wantCode(t, err, "", c[2])
	}
}
