package endpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

const maxSessions = 4096

// DefaultSessionTimeout is that of a [Config] that sets none.
const DefaultSessionTimeout = 8 * time.Hour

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
	session.reaper = time.AfterFunc(s.cfg.SessionTimeout, func() { s.reap(session) })
	s.sessions[session.id] = session
	return session, nil
}

// reap ends a session that has been idle for too long, since clients seldom end
// theirs, or else looks again when it could have been. A client that keeps its
// stream open is never idle.
func (s *Server) reap(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.cfg.SessionTimeout
	if session.holds == 0 {
		left -= time.Since(session.released)
	}
	if left <= 0 {
		s.drop(session, errExpired)
	} else if session.life.Err() == nil {
		session.reaper.Reset(left)
	}
}

// makeRoom needs s.mu.
func (s *Server) makeRoom() error {
	if !s.Accepting() {
		return errClosed
	}
	if len(s.sessions) < maxSessions {
		return nil
	}
	var idlest *Session
	for _, other := range s.sessions {
		if other.holds == 0 && (idlest == nil || other.released.Before(idlest.released)) {
			idlest = other
		}
	}
	if idlest == nil {
		return errFull
	}
	s.drop(idlest, errExpired)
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

// drop needs s.mu.
func (s *Server) drop(session *Session, cause error) {
	session.end(cause)
	if s.sessions[session.id] != session {
		return
	}
	session.reaper.Stop()
	delete(s.sessions, session.id)
	if s.cfg.Ended != nil {
		s.cfg.Ended(session.overHTTP, time.Since(session.began))
	}
}
