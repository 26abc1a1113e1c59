"""The training tiles of the `canopy` model: crops on real ground, with and without symptoms, in any light."""
