package engine

// Holdings counts what the scheduler and the registry keep, which is nothing in an idle engine.
func (e *Engine) Holdings() int {
	s := e.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	scheduled := s.total + s.waitedFor + len(s.lanes) + len(s.byPrincipal)
	admitted := s.agent.running + len(s.agent.principals) + len(s.agent.waiting)
	return scheduled + admitted + len(e.tasks.all())
}
