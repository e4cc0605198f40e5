"""Frames that the user already has, in an npz, npy or HDF5 file."""
