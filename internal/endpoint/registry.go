package endpoint

import (
	"crypto/rand"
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

// open starts a session and holds it.
func (s *Server) open(via carrier) (*Session, error) {
	return s.register(s.newSession(rand.Text(), via))
}

// register adds and holds a session, or else the one that has its id already.
// At the cap, the session that has been idle longest makes room.
func (s *Server) register(session *Session) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.sessions[session.id]; known != nil {
		session.end(nil)
		known.holds++
		return known, nil
	}
	if err := s.makeRoom(); err != nil {
		session.end(err)
		return nil, err
	}
	session.holds, session.saved = 1, time.Now()
	s.sessions[session.id] = session
	return session, nil
}

// makeRoom needs s.mu.
func (s *Server) makeRoom() error {
	if !s.Accepting() {
		return errClosed
	}
	var idlest *Session
	for _, other := range s.sessions {
		if other.expired() {
			s.drop(other, errExpired)
		} else if other.holds == 0 && (idlest == nil || other.released.Before(idlest.released)) {
			idlest = other
		}
	}
	if len(s.sessions) >= maxSessions {
		if idlest == nil {
			return errFull
		}
		s.drop(idlest, errExpired)
	}
	return nil
}

// hold finds a session of the request's owner and route, or returns nil, and
// keeps it from expiring until release.
func (s *Server) hold(id string, via carrier) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.sessions[id]
	if session == nil || session.owner != via.owner.ID || session.scope != via.scope {
		return nil
	}
	if session.expired() {
		s.drop(session, errExpired)
		return nil
	}
	session.holds++
	return session
}

func (s *Server) release(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session.holds--
	session.released = time.Now()
}

func (s *Server) end(session *Session, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(session, cause)
}

// drop and expired need s.mu.
func (s *Server) drop(session *Session, cause error) {
	if s.cfg.Ended != nil && s.sessions[session.id] == session {
		s.cfg.Ended(session.overHTTP, time.Since(session.began))
	}
	delete(s.sessions, session.id)
	session.end(cause)
}

func (s *Session) expired() bool { return s.holds == 0 && time.Since(s.released) > sessionIdle }
