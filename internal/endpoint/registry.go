package endpoint

import (
	"errors"
	"fmt"
	"time"
)

// Clients seldom end their sessions, so idle ones are reaped. A client that
// keeps its stream open is never idle.
const (
	maxSessions = 4096
	sessionIdle = 8 * time.Hour
)

var (
	errExpired = errors.New("the session expired")
	errFull    = fmt.Errorf("all %d sessions are in use; try again later", maxSessions)
)

// open starts a session and holds it. At the cap, the session that has been
// idle longest makes room.
func (s *Server) open(owner string) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	var idlest *session
	for _, other := range s.sessions {
		if other.expired() {
			s.drop(other, errExpired)
		} else if other.holds == 0 && (idlest == nil || other.released.Before(idlest.released)) {
			idlest = other
		}
	}
	if len(s.sessions) >= maxSessions {
		if idlest == nil {
			return nil, errFull
		}
		s.drop(idlest, errExpired)
	}
	session := newSession(&s.cfg)
	session.owner = owner
	session.holds++
	s.sessions[session.id] = session
	return session, nil
}

// hold finds an owner's session, and keeps it from expiring until release.
func (s *Server) hold(id, owner string) (*session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session, ok := s.sessions[id]
	if !ok || session.owner != owner {
		return nil, false
	}
	if session.expired() {
		s.drop(session, errExpired)
		return nil, false
	}
	session.holds++
	return session, true
}

func (s *Server) release(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session.holds--
	session.released = time.Now()
}

func (s *Server) end(session *session, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(session, cause)
}

// drop and expired need s.mu.
func (s *Server) drop(session *session, cause error) {
	delete(s.sessions, session.id)
	session.end(cause)
}

func (s *session) expired() bool { return s.holds == 0 && time.Since(s.released) > sessionIdle }
