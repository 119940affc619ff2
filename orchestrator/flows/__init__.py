"""A kind's stages as a Prefect flow. The only code that imports Prefect."""
