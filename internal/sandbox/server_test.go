package sandbox_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"konverge/internal/sandbox"
)

func TestControlRoutes(t *testing.T) {
	s := start(t, nil)
	server := httptest.NewServer(s)
	defer server.Close()
	do := func(method, route, body string, want int) []byte {
		t.Helper()
		response, err := server.Client().Do(must(http.NewRequest(method, server.URL+"/_sandbox/"+route, strings.NewReader(body))))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		equal(t, response.StatusCode, want)
		return must(io.ReadAll(response.Body))
	}
	config := s.AWS()
	config.HTTPClient, config.BaseEndpoint = server.Client(), &server.URL
	upload := func() error {
		_, err := s3.NewFromConfig(config).PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: new("a//b"), Body: strings.NewReader("x")})
		return err
	}

	do("GET", "health", "", 200)
	equal(t, string(do("GET", "calls", "", 200)), "[]\n")
	do("POST", "faults", `{"service":"s3","code":"Broken"}`, 200)
	wantCode(t, upload(), "Broken")
	do("DELETE", "faults", "", 200)
	equal(t, upload(), nil)
	for _, bad := range []string{`{"servce":"s3"}`, `{"service":"S3"}`, `{"mode":"drop"}`, `{"mode":"delay"}`, `{"delay":5}`, `{"status":200}`, `null`, ``} {
		do("POST", "faults", bad, 400)
	}
	before := s.Now()
	do("POST", "advance?by=15m", "", 200)
	do("POST", "advance?by=-1s", "", 400)
	do("GET", "advance?by=1s", "", 405)
	equal(t, s.Now().Sub(before), 15*time.Minute)

	var calls []json.RawMessage
	equal(t, json.Unmarshal(do("GET", "calls", "", 200), &calls), nil)
	equal(t, string(calls[1]), `{"time":"2040-01-01T00:00:00Z","caller":"client","service":"s3","operation":"PutObject","account":"123456789012","region":"us-east-1","status":200}`)
}

func TestForwardSendsOneServiceElsewhere(t *testing.T) {
	other := start(t, nil)
	server := httptest.NewServer(other)
	defer server.Close()
	options := testOptions(nil)
	options.Forward = map[string]string{"cloudformation": server.URL, "s3": server.URL}
	s := deploy(t, options)

	client := cloudformation.NewFromConfig(s.AWS())
	must(client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("konverge")}))
	must(client.ListTypes(ctx, &cloudformation.ListTypesInput{}))
	equal(t, len(other.Calls()), 0)
	_, err := client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new("app")})
	wantCode(t, err, "ValidationError", "Stack with id app does not exist")
	put(s, *bucket, "a b", "sent on")
	equal(t, []int{len(other.Calls()), len(s.Calls())}, []int{2, 4})
	equal(t, read(s3.NewFromConfig(other.AWS()), &s3.GetObjectInput{Key: new("a b")}), "sent on")
}

func TestForwardingDynamoDBCreatesTheTableThere(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var in struct {
			TableName              string
			GlobalSecondaryIndexes []struct{ IndexName string }
		}
		equal(t, json.NewDecoder(r.Body).Decode(&in), nil)
		requests <- r.Header.Get("X-Amz-Target") + " " + in.TableName + " " + in.GlobalSecondaryIndexes[0].IndexName
	}))
	defer server.Close()
	options := testOptions(nil)
	options.Forward = map[string]string{"dynamodb": server.URL}
	deploy(t, options)
	equal(t, <-requests, "DynamoDB_20120810.CreateTable konverge due")
}

func TestOnlyLoopbackIsUsed(t *testing.T) {
	// Nothing is dialled or bound: each address is refused as text.
	for _, host := range []string{"", "0.0.0.0", "[::]", "host.invalid", "127.0.0.1.invalid"} {
		_, err := sandbox.Listen(host + ":0")
		wantCode(t, err, "", "loopback only")
		options := testOptions(nil)
		options.Forward = map[string]string{"cloudcontrol": "http://" + host + ":1"}
		_, err = sandbox.New(options)
		wantCode(t, err, "", "loopback only")
	}
	equal(t, must(sandbox.Listen("localhost:0")).Close(), nil)
}
