package sandbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"konverge/internal/sandbox"
)

const (
	queueType  = "AWS::SQS::Queue"
	widgetType = "Test::Shop::Widget"
	fixedType  = "Test::Shop::Fixed"
)

var ctx = context.Background()

type schemas map[string]string

func (s schemas) TypeNames() []string { return slices.Collect(maps.Keys(s)) }

func (s schemas) Raw(name string) ([]byte, bool) { return []byte(s[name]), s[name] != "" }

const allHandlers = `"additionalProperties": false, "handlers": {"create": {}, "read": {}, "update": {}, "delete": {}, "list": {}}`

var testSchemas = schemas{
	queueType: `{"properties": {"QueueName": {"type": "string"}, "QueueUrl": {"type": "string"}, "Arn": {"type": "string"}},
		"primaryIdentifier": ["/properties/QueueUrl"], "createOnlyProperties": ["/properties/QueueName"],
		"readOnlyProperties": ["/properties/QueueUrl", "/properties/Arn"], ` + allHandlers + `}`,
	widgetType: `{"properties": {
			"Name": {"type": "string", "pattern": "^(?!aws).+$"}, "Arn": {"type": "string"}, "Size": {"type": "integer", "default": 3},
			"Password": {"type": "string"}, "Seed": {"type": "string"},
			"Zones": {"type": "array", "insertionOrder": false, "items": {"type": "string"}},
			"Parts": {"type": "array", "items": {"$ref": "#/definitions/Part"}}},
		"definitions": {"Part": {"type": "object", "properties": {"Kind": {"type": "string"}, "Serial": {"type": "string"}, "Pin": {"type": "string"}}}},
		"primaryIdentifier": ["/properties/Name"], "additionalIdentifiers": [["/properties/Arn"]],
		"readOnlyProperties": ["/properties/Arn", "/properties/Parts/*/Serial"],
		"writeOnlyProperties": ["/properties/Password", "/properties/Seed", "/properties/Parts/*/Pin"],
		"createOnlyProperties": ["/properties/Name", "/properties/Seed", "/properties/Parts/*/Kind"], ` + allHandlers + `}`,
	fixedType: `{"properties": {"Id": {"type": "string"}}, "primaryIdentifier": ["/properties/Id"], "handlers": {"create": {}, "read": {}, "delete": {}}}`,
}

type function func(context.Context, sandbox.Runtime, json.RawMessage) (any, error)

func factory(f function) sandbox.Factory {
	return func(rt sandbox.Runtime) (lambda.Handler, error) {
		return lambda.NewHandler(func(ctx context.Context, payload json.RawMessage) (any, error) {
			if f == nil {
				return nil, nil
			}
			return f(ctx, rt, payload)
		}), nil
	}
}

// testOptions describes the deployment in testdata.
func testOptions(functions map[string]function) sandbox.Options {
	options := sandbox.Options{Template: must(os.ReadFile("testdata/template.yaml")), Files: os.DirFS("testdata"), Functions: map[string]sandbox.Factory{}}
	for _, name := range []string{"listener", "worker", "task"} {
		options.Functions[name] = factory(functions[name])
	}
	return options
}

func deploy(t testing.TB, options sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	options.Virtual, options.Schemas = true, testSchemas
	s, err := sandbox.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func start(t testing.TB, functions map[string]function) *sandbox.Sandbox {
	t.Helper()
	return deploy(t, testOptions(functions))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// wantCode checks an error's code and the texts that its message holds.
func wantCode(t testing.TB, err error, want string, texts ...string) {
	t.Helper()
	if err == nil || code(err) != want {
		t.Errorf("got %v, want %s", err, want)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want a message with %q", err, text)
		}
	}
}

func put(s *sandbox.Sandbox, bucket, key, body string) *s3.PutObjectOutput {
	return must(s3.NewFromConfig(s.AWS()).PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(body)}))
}

func assume(config aws.Config, role string) (aws.Config, error) {
	out, err := sts.NewFromConfig(config).AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: &role, RoleSessionName: new("test")})
	if err == nil {
		config.Credentials = credentials.NewStaticCredentialsProvider(*out.Credentials.AccessKeyId, *out.Credentials.SecretAccessKey, *out.Credentials.SessionToken)
	}
	return config, err
}

// item builds attributes from pairs of name and value. A value that starts with # is a number.
func item(pairs ...string) map[string]types.AttributeValue {
	var attributes map[string]types.AttributeValue
	for pair := range slices.Chunk(pairs, 2) {
		if attributes == nil {
			attributes = map[string]types.AttributeValue{}
		}
		attributes[pair[0]] = &types.AttributeValueMemberS{Value: pair[1]}
		if number, ok := strings.CutPrefix(pair[1], "#"); ok {
			attributes[pair[0]] = &types.AttributeValueMemberN{Value: number}
		}
	}
	return attributes
}
