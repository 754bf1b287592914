package upstreams

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxElicitations is how many are remembered. A server need not say that one is
// complete, so the oldest make room.
const maxElicitations = 256

// elicitations are the URL elicitations that clients were given. A person completes
// one in a browser, usually after its call has ended, and only the client that was
// given it may hear of that.
type elicitations struct {
	mu   sync.Mutex
	open []elicitation
}

type elicitation struct {
	id     string
	caller Caller
}

// add takes the params of elicitation/create, or the entries of error -32042.
func (e *elicitations) add(caller Caller, requests ...json.RawMessage) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, request := range requests {
		if params, _ := wire.ParseObject(request); params.Text("elicitationId") != "" {
			e.open = append(e.open, elicitation{params.Text("elicitationId"), caller})
		}
	}
	e.open = slices.Delete(e.open, 0, max(len(e.open)-maxElicitations, 0))
}

// take forgets an elicitation, and returns those who were given it.
func (e *elicitations) take(id string) (callers []Caller) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open = slices.DeleteFunc(e.open, func(open elicitation) bool {
		if open.id == id {
			callers = append(callers, open.caller)
		}
		return open.id == id
	})
	return callers
}
