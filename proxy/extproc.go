package proxy

func (r *replica) serveExtProc(*servers) error { return nil }
