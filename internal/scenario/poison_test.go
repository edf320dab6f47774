package scenario

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"konverge/internal/sandbox"
)

type tableItem = map[string]types.AttributeValue

func (w *World) putItem(item tableItem) {
	_, err := dynamodb.NewFromConfig(w.AWS()).PutItem(ctx, &dynamodb.PutItemInput{TableName: new(sandbox.Table), Item: item})
	w.Must(err)
}

func (w *World) deleteItem(item tableItem) {
	_, err := dynamodb.NewFromConfig(w.AWS()).DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: new(sandbox.Table), Key: tableItem{"pk": item["pk"], "sk": item["sk"]}})
	w.Must(err)
}

// prints runs the CLI, whose output must match a pattern.
func (w *World) prints(pattern string, args ...string) string {
	output, _ := w.Konverge("", args...)
	if !regexp.MustCompile(pattern).MatchString(output) {
		w.T.Fatalf("konverge %v does not match %q:\n%s", args, pattern, output)
	}
	return output
}

// damages are the ways in which an item can be unreadable.
var damages = map[string]tableItem{
	"cut short":    {"body": &types.AttributeValueMemberS{Value: `{"key":`}},
	"empty":        {"body": &types.AttributeValueMemberS{Value: `{}`}},
	"wrong type":   {"body": &types.AttributeValueMemberN{Value: "7"}},
	"not gzip":     {"bodyGzip": &types.AttributeValueMemberB{Value: []byte("noise")}},
	"later format": {"format": &types.AttributeValueMemberN{Value: "2"}},
	"body is gone": {"bodyKey": &types.AttributeValueMemberS{Value: "bodies/default/gone.json.gz"}},
}

// damage spoils an item. The function that it returns checks that nothing has overwritten it.
func (w *World) damage(sortKey string, damage tableItem) (untouched func()) {
	item := w.item(sortKey)
	maps.Copy(item, damage)
	w.putItem(item)
	w.Faulty = true
	return func() {
		if !reflect.DeepEqual(item, w.item(sortKey)) {
			w.T.Fatalf("%s was overwritten", sortKey)
		}
	}
}

func delayedQueue(name string, delay int) string {
	return Manifest("SQSQueue", name, fmt.Sprintf(`{queueName: %s, delaySeconds: %d}`, name, delay), "drift-interval: 2m")
}

func TestADamagedRecordAffectsOnlyItself(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, sandbox.Options{Parameters: shortGrace})
			w.Upload("q.yaml", delayedQueue("a", 1)+delayedQueue("b", 1))
			w.Settle()
			good := w.item("SQSQueue/a")
			untouched := w.damage("SQSQueue/a", damage)

			w.Upload("q.yaml", delayedQueue("a", 2)+delayedQueue("b", 2))
			w.Advance(3 * time.Minute)
			w.Expect("SQSQueue/b", "Updated")
			w.prints(`(?s)1 ready, 1 unreadable.*Dead letters: +none.*Unreadable records.*SQSQueue/a`, "status")
			w.Upload("q.yaml", delayedQueue("a", 2))
			w.Settle()
			w.Expect("SQSQueue/b", "Deleted")
			untouched()

			// The runbook's cure.
			w.putItem(good)
			w.Upload("q.yaml", delayedQueue("a", 2))
			w.Settle()
			w.Expect("SQSQueue/a", "Updated")
		})
	}
}

func TestStatusShowsARecordWhoseBodyIsGone(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	w.Upload("q.yaml", delayedQueue("a", 1)+delayedQueue("b", 1))
	w.Settle()
	w.damage("SQSQueue/a", tableItem{"bodyKey": &types.AttributeValueMemberS{Value: "bodies/default/gone.json.gz"}})
	w.prints(`(?s)1 ready, 1 unreadable.*SQSQueue/a.*no such object`, "status")
}

func TestADamagedFileItemAffectsOnlyItself(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := NewWorld(t, sandbox.Options{Parameters: shortGrace})
			w.Upload("a.yaml", delayedQueue("a", 1)+delayedQueue("both", 1))
			w.Settle()
			untouched := w.damage("a.yaml", damage)

			w.Upload("a.yaml", delayedQueue("a", 2)+delayedQueue("both", 1))
			// Sharing a resource makes its ingest look at the damaged item.
			w.Upload("b.yaml", delayedQueue("b", 1)+delayedQueue("both", 1))
			w.Advance(time.Minute)
			w.Expect("SQSQueue/a", "Created")
			w.Expect("SQSQueue/b", "Created")
			w.prints(`Files not yet read:\n +a.yaml +unreadable item .*\n(\n|$)`, "status")
			untouched()

			// The runbook's cure.
			w.deleteItem(w.item("a.yaml"))
			w.Settle()
			w.Expect("SQSQueue/a", "Updated")
		})
	}
}

func TestBadEventsAndMessagesAffectOnlyThemselves(t *testing.T) {
	t.Parallel()
	w := NewWorld(t, sandbox.Options{})
	w.Faulty = true
	messages := []string{`not JSON`, `{}`, `{"keys": "all"}`, `[1]`}
	for _, body := range messages {
		_, err := sqs.NewFromConfig(w.AWS()).SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: new("https://sqs.us-east-1.amazonaws.com/123456789012/konverge-work"), MessageBody: &body,
		})
		w.Must(err)
	}
	events := []sandbox.Event{
		{Source: "aws.s3", DetailType: "Object Created", Detail: []byte(`{"bucket": {"name": "konverge-manifests"}}`)},
		{Source: "aws.s3", DetailType: "Object Deleted", Detail: []byte(`{"bucket": {"name": "konverge-manifests"}, "object": {"key": 7}}`)},
		{Source: "aws.cloudformation", DetailType: "CloudFormation Stack Status Change", Detail: []byte(`{"stack-id": "no ARN", "status-details": {"status": "CREATE_COMPLETE"}}`)},
	}
	for _, event := range events {
		w.Emit(event)
	}
	w.Upload("q.yaml", delayedQueue("a", 1))
	w.Advance(5 * time.Second)
	w.Expect("SQSQueue/a", "Created")

	w.Advance(time.Hour)
	w.prints(fmt.Sprintf(`(?s)\(1 ready\).*Dead letters: +%d;`, len(messages)+len(events)), "status")
	if changes := w.Changes(); len(changes) != 1 {
		t.Fatalf("konverge did %v", changes)
	}
}
