from fastbandit_core.base.saved_data cimport SavedData


# Each array of the arms' posteriors is saved once, with the arms as its first axis.
cdef export_arms(tuple agents, SavedData saved)
cdef import_arms(tuple agents, SavedData saved)
