package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// Messages for a slow client are dropped once its queue reaches these limits.
const (
	maxQueuedBytes     = 8 << 20
	maxMailboxMessages = 1024
)

// A sendQueue writes the messages that precede one response. Sending never
// blocks, so a slow client cannot stall an upstream that it shares with others.
type sendQueue struct {
	write func(json.RawMessage)

	mu       sync.Mutex
	messages []json.RawMessage
	size     int
	writing  bool
	closed   bool
	writer   sync.WaitGroup
}

// send reports whether the message was queued.
func (q *sendQueue) send(message json.RawMessage) bool {
	if q == nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.size > maxQueuedBytes {
		return false
	}
	q.messages, q.size = append(q.messages, message), q.size+len(message)
	if !q.writing {
		q.writing = true
		q.writer.Go(q.flush)
	}
	return true
}

func (q *sendQueue) flush() {
	for {
		q.mu.Lock()
		messages := q.messages
		q.messages, q.size, q.writing = nil, 0, len(messages) > 0
		q.mu.Unlock()
		if len(messages) == 0 {
			return
		}
		for _, message := range messages {
			q.write(message)
		}
	}
}

// close refuses further messages and waits until the queued ones are written.
func (q *sendQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.writer.Wait()
}

// A Mailbox holds the messages for a client that belong to none of its
// requests: a session's, or those of one subscriptions/listen.
type Mailbox struct {
	ctx            context.Context
	listChanges    map[string]bool // the list changes that a listener asked for
	subscriptionID json.RawMessage // the id of a listener's request

	mu          sync.Mutex
	messages    []json.RawMessage
	size        int
	hasMessages chan struct{} // signalled when a message is queued
}

func newMailbox(ctx context.Context) *Mailbox {
	return &Mailbox{ctx: ctx, hasMessages: make(chan struct{}, 1)}
}

// Context is cancelled once the mailbox will not be read again.
func (b *Mailbox) Context() context.Context { return b.ctx }

// Post queues a notification unless an identical one is queued. It never blocks.
func (b *Mailbox) Post(method string, params json.RawMessage) {
	b.send(b.notification(method, params))
}

func (b *Mailbox) notification(method string, params json.RawMessage) json.RawMessage {
	if b.subscriptionID != nil {
		object, _ := wire.ParseObject(params)
		params = object.With("_meta", object.Object("_meta").With(wire.MetaSubscription, b.subscriptionID).JSON()).JSON()
	}
	return wire.Message{Method: method, Params: params}.JSON()
}

func (b *Mailbox) send(message json.RawMessage) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.messages, func(queued json.RawMessage) bool { return bytes.Equal(queued, message) }) {
		return true
	}
	if len(b.messages) >= maxMailboxMessages || b.size > maxQueuedBytes {
		return false
	}
	b.messages, b.size = append(b.messages, message), b.size+len(message)
	select {
	case b.hasMessages <- struct{}{}:
	default:
	}
	return true
}

// takeAll removes and returns the queued messages.
func (b *Mailbox) takeAll() []json.RawMessage {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.messages
	b.messages, b.size = nil, 0
	return messages
}
