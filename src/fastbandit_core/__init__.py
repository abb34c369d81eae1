"""The compiled core of fastbandit. Users import `fastbandit`."""
