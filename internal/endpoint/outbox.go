package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// What a client that does not keep up is owed is bounded. The rest is dropped.
const (
	maxBacklogBytes = 8 << 20
	maxNews         = 1024
)

// An outbox carries what goes to a client ahead of one response. Sending never
// blocks, so a slow client cannot hold up the upstream that it shares.
type outbox struct {
	write func(json.RawMessage)

	mu      sync.Mutex
	queue   []json.RawMessage
	size    int
	writing bool
	closed  bool
	writer  sync.WaitGroup
}

// send reports whether the message was taken.
func (o *outbox) send(message json.RawMessage) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.size > maxBacklogBytes {
		return false
	}
	o.queue, o.size = append(o.queue, message), o.size+len(message)
	if !o.writing {
		o.writing = true
		o.writer.Go(o.flush)
	}
	return true
}

func (o *outbox) flush() {
	for {
		o.mu.Lock()
		queue := o.queue
		o.queue, o.size, o.writing = nil, 0, len(queue) > 0
		o.mu.Unlock()
		if len(queue) == 0 {
			return
		}
		for _, message := range queue {
			o.write(message)
		}
	}
}

// close returns when all that was taken is written.
func (o *outbox) close() {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.writer.Wait()
}

// A Mailbox holds the messages for a client that belong to none of its
// requests: a session's, or those of one subscriptions/listen.
type Mailbox struct {
	life  context.Context
	wants map[string]bool // the list changes that a listener asked for
	tag   json.RawMessage // a listener's id

	mu      sync.Mutex
	news    []json.RawMessage
	size    int
	hasNews chan struct{} // signalled when news grows
}

func newMailbox(life context.Context) *Mailbox {
	return &Mailbox{life: life, hasNews: make(chan struct{}, 1)}
}

// Context ends when nobody will read the mailbox again.
func (b *Mailbox) Context() context.Context { return b.life }

// Post sends a notification, unless the same one is still waiting. It never
// blocks.
func (b *Mailbox) Post(method string, params json.RawMessage) {
	b.send(b.notification(method, params))
}

func (b *Mailbox) notification(method string, params json.RawMessage) json.RawMessage {
	if b.tag != nil {
		object, _ := wire.ParseObject(params)
		params = object.With("_meta", object.Object("_meta").With(wire.MetaSubscription, b.tag).JSON()).JSON()
	}
	return wire.Message{Method: method, Params: params}.JSON()
}

func (b *Mailbox) send(message json.RawMessage) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.news, func(waiting json.RawMessage) bool { return bytes.Equal(waiting, message) }) {
		return true
	}
	if len(b.news) >= maxNews || b.size > maxBacklogBytes {
		return false
	}
	b.news, b.size = append(b.news, message), b.size+len(message)
	select {
	case b.hasNews <- struct{}{}:
	default:
	}
	return true
}

// take returns the messages that are due, and forgets them.
func (b *Mailbox) take() []json.RawMessage {
	b.mu.Lock()
	defer b.mu.Unlock()
	news := b.news
	b.news, b.size = nil, 0
	return news
}
