package handler

import (
	"context"
	"encoding/json"
	"fmt"
)

// answering is a lambda.Handler for JSON in and out. lambda.NewHandler's reply
// is a buffer that is already back in a shared pool, which is safe only with one
// function to a process.
type answering[In, Out any] func(context.Context, In) (Out, error)

// Invoke implements lambda.Handler.
func (handle answering[In, Out]) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var in In
	if err := json.Unmarshal(payload, &in); err != nil {
		return nil, fmt.Errorf("read the event: %w", err)
	}
	out, err := handle(ctx, in)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

// silent is the handler of an event that takes no answer.
func silent[In any](handle func(context.Context, In) error) answering[In, *struct{}] {
	return func(ctx context.Context, in In) (*struct{}, error) { return nil, handle(ctx, in) }
}
