package scenario

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// recording is what was declared of one real resource, and what Cloud Control then read.
type recording struct {
	ID, Type, PhysicalID string
	// Class is "drifted" if somebody changed the paths of Drift by hand before the read, and otherwise "clean".
	Class          string
	Drift          []string
	Declared, Live resource.Fields
}

// played is a recording as an object in AWS. Writes change nothing in it, since no recording tells what they would.
type played struct {
	recording
	typ        *schema.Type
	identifier string
	exists     bool
	reads      resource.Fields
	writes     []string
}

func newPlayed(r recording) *played {
	typ, _ := schema.Builtin().Type(r.Type)
	var parts []string
	for _, part := range typ.PrimaryIdentifier {
		live, _ := part.Get(r.Live)
		declared, _ := part.Get(r.Declared)
		parts = append(parts, fmt.Sprint(cmp.Or[any](live, declared, r.PhysicalID)))
	}
	return &played{recording: r, typ: typ, identifier: strings.Join(parts, "|"), reads: r.Live}
}

// player is a Cloud Control that serves recordings. A request's role names the one that it is about.
type player struct {
	mu     sync.Mutex
	byRole map[string]*played
}

func (p *player) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var in struct{ RoleArn, ClientToken string }
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	object := p.byRole[path.Base(in.RoleArn)]
	description := resource.Fields{"Identifier": object.identifier, "Properties": string(resource.Encode(object.reads))}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	var reply resource.Fields
	switch _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
	case operation == "ListResources" && object.exists:
		reply = resource.Fields{"ResourceDescriptions": []any{description}}
	case operation == "ListResources":
		reply = resource.Fields{}
	case operation == "GetResource" && object.exists:
		reply = resource.Fields{"ResourceDescription": description}
	case operation == "GetResource":
		w.WriteHeader(http.StatusBadRequest)
		reply = resource.Fields{"__type": "ResourceNotFoundException", "Message": "not found"}
	default:
		object.writes = append(object.writes, operation)
		object.exists = operation != "DeleteResource"
		reply = resource.Fields{"ProgressEvent": resource.Fields{"RequestToken": in.ClientToken, "Identifier": object.identifier, "OperationStatus": "SUCCESS"}}
	}
	_, _ = w.Write(resource.Encode(reply))
}
