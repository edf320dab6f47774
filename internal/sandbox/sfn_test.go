package sandbox_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"konverge/internal/sandbox"
)

var machine = new("arn:aws:states:us-east-1:123456789012:stateMachine:machine")

func execute(s *sandbox.Sandbox, name, input string) error {
	_, err := sfn.NewFromConfig(s.AWS()).StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: machine, Name: &name, Input: &input})
	return err
}

func TestStateMachineWaitsRetriesAndCatches(t *testing.T) {
	calls := map[string]int{}
	s := start(t, map[string]function{"task": func(_ context.Context, _ sandbox.Runtime, payload json.RawMessage) (any, error) {
		if calls[string(payload)]++; strings.Contains(string(payload), "bad") {
			return nil, io.EOF
		}
		return 2 - calls[string(payload)], nil
	}})
	for _, name := range []string{"good", "good", "bad", "stopped"} {
		equal(t, execute(s, name, `{"wait":10}`), nil)
	}
	equal(t, execute(s, "fraction", `{"wait":1.5}`), nil)
	wantCode(t, execute(s, "good", `{"wait":11}`), "ExecutionAlreadyExists")
	wantCode(t, execute(s, "a/b", `{}`), "InvalidName")
	client := sfn.NewFromConfig(s.AWS())
	s.Advance(time.Second)
	must(client.StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: &s.Executions()[2].ARN}))
	s.Advance(time.Minute)
	wantCode(t, execute(s, "good", `{"wait":10}`), "ExecutionAlreadyExists")

	var got []string
	for _, e := range s.Executions() {
		got = append(got, strings.Join(append(e.States, e.Status, e.Output+e.Error, e.Stopped.Sub(e.Started).String()), " "))
	}
	equal(t, got, []string{
		`Wait Call More Wait Call More Done SUCCEEDED {"left":0} 20s`, "Wait Call Broken FAILED Broken 13s", "Wait ABORTED  1s", "Wait FAILED States.Runtime 0s",
	})
	equal(t, calls, map[string]int{`{"name":"good"}`: 2, `{"name":"bad"}`: 3})

	good := must(client.ListExecutions(ctx, &sfn.ListExecutionsInput{StateMachineArn: machine, StatusFilter: "SUCCEEDED"})).Executions[0].ExecutionArn
	equal(t, *must(client.DescribeExecution(ctx, &sfn.DescribeExecutionInput{ExecutionArn: good})).Output, `{"left":0}`)
	equal(t, *must(client.GetExecutionHistory(ctx, &sfn.GetExecutionHistoryInput{ExecutionArn: good})).Events[1].StateEnteredEventDetails.Name, "Wait")
}

func TestStateMachineLimits(t *testing.T) {
	for want, state := range map[string]string{
		"maximum number of history events": `{"Type":"Pass","Next":"A"}`,
		"maximum number of bytes":          `{"Type":"Pass","Parameters":{"a.$":"$","b.$":"$"},"Next":"A"}`,
	} {
		options := testOptions(nil)
		options.Files = fstest.MapFS{"machine.json": {Data: []byte(`{"StartAt":"A","States":{"A":` + state + `}}`)}}
		s := deploy(t, options)
		equal(t, execute(s, "loop", "{}"), nil)
		s.Advance(0)
		equal(t, strings.Contains(s.Executions()[0].Cause, want), true)
	}
}
