package store

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

var namespacesPartition = global("namespaces")

// AddNamespace lists a namespace among those that hold records.
func (s *Store) AddNamespace(ctx context.Context, namespace string) error {
	return s.put(ctx, address{namespacesPartition, namespace}.item())
}

// Namespaces lists every namespace that ever held a record, "_all" included.
func (s *Store) Namespaces(ctx context.Context) ([]string, error) {
	return s.sortKeys(ctx, namespacesPartition)
}

func pauseAddress(namespace string) address { return address{namespace + "#paused", "paused"} }

// PausedBy is who paused a whole namespace, or "".
func (s *Store) PausedBy(ctx context.Context, namespace string) (string, error) {
	it, err := s.get(ctx, pauseAddress(namespace))
	return textOf(it, "pausedBy"), err
}

// SetPausedBy pauses a whole namespace, or resumes it for "". It returns
// ErrConflict if a pause or resume that was asked for later is in force.
func (s *Store) SetPausedBy(ctx context.Context, namespace, caller string, askedAt time.Time) error {
	it := pauseAddress(namespace).item()
	it["format"], it["pausedBy"], it["askedAt"] = number(Format), text(caller), number(askedAt.Unix())
	return s.write(ctx, types.TransactWriteItem{Put: &types.Put{
		TableName: s.table, Item: it,
		ConditionExpression: aws.String("attribute_not_exists(pk) OR askedAt <= :at"), ExpressionAttributeValues: item{":at": it["askedAt"]},
	}})
}
