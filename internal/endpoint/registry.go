package endpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

const maxSessions = 4096

// DefaultSessionTimeout is used when [Config.SessionTimeout] is zero.
const DefaultSessionTimeout = 8 * time.Hour

var (
	errExpired         = errors.New("the session expired")
	errTooManySessions = fmt.Errorf("all %d sessions are in use; try again later", maxSessions)
)

// openSession creates a session, which the caller must release or end.
func (s *Server) openSession(transport transportInfo) (*Session, error) {
	return s.addSession(s.newSession(rand.Text(), transport))
}

// addSession registers and acquires a session. If its id is already registered,
// it acquires and returns the existing session instead.
func (s *Server) addSession(session *Session) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if existing := s.sessions[session.id]; existing != nil {
		session.cancel(nil)
		existing.refs++
		return existing, nil
	}
	if err := s.evictIfFullLocked(); err != nil {
		session.cancel(err)
		return nil, err
	}
	session.refs, session.lastSaved = 1, time.Now()
	session.idleTimer = time.AfterFunc(s.cfg.SessionTimeout, func() { s.expireIfIdle(session) })
	s.sessions[session.id] = session
	return session, nil
}

// expireIfIdle ends an idle session, since clients seldom end theirs, or else
// resets its timer. A session with an open stream is never idle.
func (s *Server) expireIfIdle(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	remaining := s.cfg.SessionTimeout
	if session.refs == 0 {
		remaining -= time.Since(session.lastUsed)
	}
	if remaining <= 0 {
		s.endSessionLocked(session, errExpired)
	} else if session.ctx.Err() == nil {
		session.idleTimer.Reset(remaining)
	}
}

// evictIfFullLocked ends the longest idle session if the limit is reached. It
// returns an error if no session can be added.
func (s *Server) evictIfFullLocked() error {
	if !s.Accepting() {
		return errClosed
	}
	if len(s.sessions) < maxSessions {
		return nil
	}
	var oldest *Session
	for _, other := range s.sessions {
		if other.refs == 0 && (oldest == nil || other.lastUsed.Before(oldest.lastUsed)) {
			oldest = other
		}
	}
	if oldest == nil {
		return errTooManySessions
	}
	s.endSessionLocked(oldest, errExpired)
	return nil
}

// acquireSession returns the session with this id, owner and scope, or nil. The
// session cannot expire until it is released.
func (s *Server) acquireSession(id string, transport transportInfo) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.sessions[id]
	if session == nil || session.owner != transport.owner.ID || session.scope != transport.scope {
		return nil
	}
	session.refs++
	return session
}

func (s *Server) releaseSession(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session.refs--
	session.lastUsed = time.Now()
}

func (s *Server) endSession(session *Session, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endSessionLocked(session, cause)
}

func (s *Server) endSessionLocked(session *Session, cause error) {
	session.cancel(cause)
	if s.sessions[session.id] != session {
		return
	}
	session.idleTimer.Stop()
	delete(s.sessions, session.id)
	if s.cfg.Ended != nil {
		s.cfg.Ended(session.overHTTP, time.Since(session.started))
	}
}
