package sandbox_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"konverge/internal/sandbox"
	store "konverge/internal/sandbox/cloudcontrol"
)

// shipped deploys the project's own template with stand-in functions.
func shipped(t testing.TB, functions map[string]sandbox.Factory) *sandbox.Sandbox {
	options := sandbox.Options{Template: must(os.ReadFile("../../template.yaml")), Files: os.DirFS("../../infra"), Latency: 2 * time.Second}
	options.Functions = map[string]sandbox.Factory{}
	for _, name := range []string{"ingest", "wake", "sweep", "request", "reconcile", "poll"} {
		options.Functions[name] = factory(nil)
	}
	maps.Copy(options.Functions, functions)
	return deploy(t, options)
}

func TestShippedTemplateCarriesAnUploadToAResource(t *testing.T) {
	var token *string
	asDefaultRole := func(rt sandbox.Runtime) *cloudcontrol.Client {
		return cloudcontrol.NewFromConfig(must(assume(rt.AWS, rt.Getenv("KONVERGE_DEFAULT_ROLE"))))
	}
	s := shipped(t, map[string]sandbox.Factory{
		"ingest": factory(func(ctx context.Context, rt sandbox.Runtime, _ json.RawMessage) (any, error) {
			return sqs.NewFromConfig(rt.AWS).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(rt.Getenv("KONVERGE_WORK_QUEUE")), MessageBody: new("key")})
		}),
		"reconcile": factory(func(ctx context.Context, rt sandbox.Runtime, _ json.RawMessage) (any, error) {
			must(asDefaultRole(rt).CreateResource(ctx, &cloudcontrol.CreateResourceInput{TypeName: new(queueType), DesiredState: new(`{"QueueName":"konverge-work"}`)}))
			token = must(asDefaultRole(rt).CreateResource(ctx, &cloudcontrol.CreateResourceInput{TypeName: new(queueType), DesiredState: new(`{"QueueName":"jobs"}`)})).ProgressEvent.RequestToken
			return sfn.NewFromConfig(rt.AWS).StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: new(rt.Getenv("KONVERGE_STATE_MACHINE")), Input: new(`{"waitSeconds":1}`)})
		}),
		"poll": factory(func(ctx context.Context, rt sandbox.Runtime, _ json.RawMessage) (any, error) {
			event := must(asDefaultRole(rt).GetResourceRequestStatus(ctx, &cloudcontrol.GetResourceRequestStatusInput{RequestToken: token})).ProgressEvent
			return map[string]any{"done": event.OperationStatus == "SUCCESS", "waitSeconds": 1}, nil
		}),
	})
	put(s, sandbox.ManifestBucket, "a.yaml", "x")
	s.Advance(5 * time.Second)

	equal(t, s.Failures(), nil)
	run := s.Executions()[0]
	equal(t, run.Status, "SUCCEEDED")
	equal(t, slices.Contains(run.States, "Wait"), true)
	made := s.CloudControl().List(store.Target{})
	equal(t, len(made), 1) // the default role is denied the deployment's own queue
	equal(t, made[0].Identifier, "https://sqs.us-east-1.amazonaws.com/123456789012/jobs")
	i := slices.IndexFunc(s.Calls(), func(c sandbox.Call) bool { return c.Operation == "CreateResource" })
	equal(t, s.Calls()[i].Caller+" "+s.Calls()[i].Service, "reconcile cloudcontrol")

	outputs := map[string]string{}
	for _, o := range must(cloudformation.NewFromConfig(s.AWS()).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("konverge")})).Stacks[0].Outputs {
		outputs[*o.OutputKey] = *o.OutputValue
	}
	equal(t, []string{outputs["ManifestBucket"], outputs["StateBucket"], outputs["Table"]}, []string{"konverge-manifests", "konverge-state", "konverge"})
	_, err := assume(s.AWS(), outputs["DefaultRoleArn"])
	wantCode(t, err, "AccessDenied")
}

func BenchmarkIdleDay(b *testing.B) {
	sweep := func(rt sandbox.Runtime) (lambda.Handler, error) {
		client := dynamodb.NewFromConfig(rt.AWS)
		return lambda.NewHandler(func(ctx context.Context) {
			for range 8 {
				must(client.Query(ctx, &dynamodb.QueryInput{
					TableName: aws.String(sandbox.Table), KeyConditionExpression: new("pk = :p"), ExpressionAttributeValues: item(":p", "x"),
				}))
			}
		}), nil
	}
	s := shipped(b, map[string]sandbox.Factory{"sweep": sweep})
	for b.Loop() {
		s.Advance(24 * time.Hour)
	}
	equal(b, s.Failures(), nil)
}
