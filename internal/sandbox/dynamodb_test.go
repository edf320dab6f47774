package sandbox_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"konverge/internal/sandbox"
)

var table = new(sandbox.Table)

func putItem(client *dynamodb.Client, pairs ...string) error {
	_, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: table, Item: item(pairs...)})
	return err
}

func text(value types.AttributeValue) string {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return v.Value
	}
	return ""
}

func query(client *dynamodb.Client, in dynamodb.QueryInput) (keys []string, pages int) {
	in.TableName = table
	for p := dynamodb.NewQueryPaginator(client, &in); p.HasMorePages(); pages++ {
		for _, found := range must(p.NextPage(ctx)).Items {
			keys = append(keys, text(found["sk"]))
		}
	}
	return keys, pages
}

func TestDynamoDBConditions(t *testing.T) {
	client := dynamodb.NewFromConfig(start(t, nil).AWS())
	equal(t, putItem(client, "pk", "p", "sk", "s", "n", "#10", "word", "hello"), nil)
	const failed, invalid = "ConditionalCheckFailedException", "ValidationException"
	for _, c := range []struct{ condition, value, code string }{
		{"n = :v", "#10.0", ""},
		{"n > :v", "#9", ""},
		{"n < :v", "#-11", failed},
		{"n = :v", "10", failed},
		{"absent <> :v", "x", ""},
		{"absent < :v", "x", failed},
		{"attribute_not_exists(pk) OR n BETWEEN :v AND :v AND NOT word IN (:v)", "#10", ""},
		{"begins_with(word, :v) and contains(word, :v)", "he", ""},
		{"size(word) = :v", "#5", ""},
		{"status = :v", "x", invalid},
		{"attribute_exists(pk)", "unused", invalid},
		{"#undefined = :v", "x", invalid},
		{"n = :v AND n = :undefined", "x", invalid},
		{"((n = :v))", "#10", invalid},
		{"n = :v AND", "#10", invalid},
		{"begins_with(word, :v)", "#1", invalid},
	} {
		_, err := client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: table, Key: item("pk", "p", "sk", "s"), ConditionExpression: &c.condition, ExpressionAttributeValues: item(":v", c.value),
		})
		equal(t, c.condition+": "+code(err), c.condition+": "+c.code)
	}
}

func TestDynamoDBUpdates(t *testing.T) {
	s := start(t, nil)
	client := dynamodb.NewFromConfig(s.AWS())
	update := func(expression string, value types.AttributeValue) error {
		_, err := client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: table, Key: item("pk", "p", "sk", "s"), UpdateExpression: &expression, ExpressionAttributeValues: map[string]types.AttributeValue{":v": value},
		})
		return err
	}
	half := &types.AttributeValueMemberN{Value: "0.50"}
	equal(t, update("SET a = if_not_exists(a, :v) + :v, b = :v ADD c :v", half), nil)
	equal(t, update("SET a = b, b = a - :v REMOVE c", half), nil)
	equal(t, update("SET l = list_append(:v, :v)", &types.AttributeValueMemberL{Value: []types.AttributeValue{half, &types.AttributeValueMemberM{}}}), nil)
	equal(t, update("SET l[3].x = :v REMOVE l[0], l[2]", half), nil)
	equal(t, update("ADD tags :v", &types.AttributeValueMemberSS{Value: []string{"x", "y"}}), nil)
	equal(t, update("DELETE tags :v", &types.AttributeValueMemberSS{Value: []string{"x"}}), nil)
	for _, bad := range []string{"SET pk = :v", "SET a = :v, a = :v", "SET missing1.x = :v", "SET a = missing1 + :v", "SET lane = :v", "ADD tags :v"} {
		wantCode(t, update(bad, half), "ValidationException")
	}
	items, _, _ := strings.Cut(s.Dump(), "object s3://"+sandbox.PackageBucket)
	equal(t, items, `item konverge {"a":{"N":"0.5"},"b":{"N":"0.5"},"l":{"L":[{"M":{}},{"M":{"x":{"N":"0.5"}}}]},"pk":{"S":"p"},"sk":{"S":"s"},"tags":{"SS":["y"]}}`+"\n")
}

func TestDynamoDBLimits(t *testing.T) {
	client := dynamodb.NewFromConfig(start(t, nil).AWS())
	wantCode(t, putItem(client, "pk", "p", "sk", "s", "v", strings.Repeat("x", 400<<10)), "ValidationException", "Item size")
	wantCode(t, putItem(client, "pk", "p", "sk", strings.Repeat("x", 1025)), "ValidationException")
	wantCode(t, putItem(client, "pk", "p", "sk", "s", "lane", ""), "ValidationException")
	wantCode(t, putItem(client, "pk", "p"), "ValidationException")
	for i := range 4 {
		equal(t, putItem(client, "pk", "p", "sk", fmt.Sprint(i), "v", strings.Repeat("x", 350<<10)), nil)
	}
	keys, pages := query(client, dynamodb.QueryInput{KeyConditionExpression: new("pk = :p"), ExpressionAttributeValues: item(":p", "p"), ProjectionExpression: new("sk")})
	equal(t, []int{len(keys), pages}, []int{4, 2})
}

func TestDynamoDBQueriesRanges(t *testing.T) {
	client := dynamodb.NewFromConfig(start(t, nil).AWS())
	for _, key := range []string{"o/b", "p/a", "p/b", "p/bé", "p/c", "q/b"} {
		equal(t, putItem(client, "pk", key[:1], "sk", key[2:]), nil)
	}
	for condition, want := range map[string][]string{
		"sk = :s": {"b"}, "sk < :s": {"a"}, "sk <= :s": {"a", "b"}, "sk > :s": {"bé", "c"}, "sk >= :s": {"b", "bé", "c"},
		"begins_with(sk, :s)": {"b", "bé"}, "sk BETWEEN :s AND :s": {"b"},
	} {
		for _, forward := range []bool{true, false} {
			got, _ := query(client, dynamodb.QueryInput{
				KeyConditionExpression: new("pk = :p AND " + condition), ExpressionAttributeValues: item(":p", "p", ":s", "b"), ScanIndexForward: &forward, Limit: aws.Int32(1),
			})
			equal(t, got, want)
			slices.Reverse(want)
		}
	}
	equal(t, must(client.Scan(ctx, &dynamodb.ScanInput{TableName: table, Select: "COUNT"})).Count, 6)
}

func TestDynamoDBIndexesAreSparseAndLag(t *testing.T) {
	options := testOptions(nil)
	options.IndexLag = time.Second
	s := deploy(t, options)
	client := dynamodb.NewFromConfig(s.AWS())
	expires := fmt.Sprint("#", s.Now().Add(time.Minute).Unix())
	equal(t, errors.Join(
		putItem(client, "pk", "p", "sk", "late", "lane", "0", "due", "#100", "extra", "x"),
		putItem(client, "pk", "p", "sk", "early", "lane", "0", "due", "#9", "expires", expires),
		putItem(client, "pk", "p", "sk", "tied", "lane", "0", "due", "#9"),
		putItem(client, "pk", "p", "sk", "never", "lane", "0"),
	), nil)
	in := dynamodb.QueryInput{TableName: table, IndexName: new("due"), KeyConditionExpression: new("lane = :l"), ExpressionAttributeValues: item(":l", "0"), Limit: aws.Int32(1)}
	due := func() []string { keys, _ := query(client, in); return keys }
	equal(t, due(), nil)
	s.Advance(time.Second)
	equal(t, due(), []string{"early", "tied", "late"})
	equal(t, len(must(client.Query(ctx, &in)).Items[0]), 4)
	s.Advance(2 * time.Hour)
	equal(t, due(), []string{"tied", "late"})
	in.ConsistentRead = new(true)
	_, err := client.Query(ctx, &in)
	wantCode(t, err, "ValidationException", "Consistent reads")
}

func TestDynamoDBTransactions(t *testing.T) {
	s := start(t, nil)
	client := dynamodb.NewFromConfig(s.AWS())
	create := func(token string, keys ...string) error {
		in := &dynamodb.TransactWriteItemsInput{ClientRequestToken: &token}
		for _, key := range keys {
			in.TransactItems = append(in.TransactItems, types.TransactWriteItem{Put: &types.Put{
				TableName: table, Item: item("pk", "p", "sk", key), ConditionExpression: new("attribute_not_exists(pk)"), ReturnValuesOnConditionCheckFailure: "ALL_OLD",
			}})
		}
		_, err := client.TransactWriteItems(ctx, in)
		return err
	}
	equal(t, create("t1", "a"), nil)
	equal(t, create("t1", "a"), nil)
	wantCode(t, create("t1", "b"), "IdempotentParameterMismatchException")
	wantCode(t, create("t2", "b", "b"), "ValidationException", "one item")
	wantCode(t, create("t2", strings.Split(strings.Repeat("x", 101), "")...), "ValidationException", "100")
	s.Advance(10 * time.Minute)
	cancelled, _ := errors.AsType[*types.TransactionCanceledException](create("t1", "b", "a"))
	reasons := cancelled.CancellationReasons
	equal(t, []string{*reasons[0].Code, *reasons[1].Code, text(reasons[1].Item["sk"])}, []string{"None", "ConditionalCheckFailed", "a"})
	equal(t, must(client.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: item("pk", "p", "sk", "b")})).Item, nil)
}

func BenchmarkTenThousandItems(b *testing.B) {
	for b.Loop() {
		client := dynamodb.NewFromConfig(start(b, nil).AWS())
		for i := range 10000 {
			equal(b, putItem(client, "pk", "p", "sk", fmt.Sprint(i), "lane", "0", "due", fmt.Sprint("#", -i)), nil)
		}
		keys, _ := query(client, dynamodb.QueryInput{
			IndexName: new("due"), KeyConditionExpression: new("lane = :l"), ExpressionAttributeValues: item(":l", "0"), Limit: aws.Int32(10),
		})
		equal(b, []string{keys[0], keys[9999]}, []string{"9999", "0"})
	}
}

func TestDynamoDBBatchesLeaveItemsUnprocessed(t *testing.T) {
	s := start(t, nil)
	client := dynamodb.NewFromConfig(s.AWS())
	a, b := item("pk", "p", "sk", "a"), item("pk", "p", "sk", "b")
	s.AddFault(sandbox.Fault{On: sandbox.OnEntry, Service: "dynamodb", Body: `"b"`})
	written := must(client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{
		*table: {{PutRequest: &types.PutRequest{Item: a}}, {PutRequest: &types.PutRequest{Item: b}}},
	}}))
	equal(t, text(written.UnprocessedItems[*table][0].PutRequest.Item["sk"]), "b")
	got := must(client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{*table: {Keys: []map[string]types.AttributeValue{a, b}}}}))
	equal(t, []string{text(got.Responses[*table][0]["sk"]), text(got.UnprocessedKeys[*table].Keys[0]["sk"])}, []string{"a", "b"})
	equal(t, *must(client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: table})).Table.ItemCount, 1)
}
