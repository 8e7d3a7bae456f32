# `wurl up` deploys these. An empty `pull` keeps the path of this checkout out of the deployments.
name: wurl
pull: []

deployments:
  - name: default
    entrypoint: wurl.pipeline.flows.pretrain_skills
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.train_controller
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.skill_pipeline
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.wd_es
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.wd_trpo
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.wd_imitation
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.extend_skills
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.evaluate_skills
    work_pool: {name: wurl}
  - name: default
    entrypoint: wurl.pipeline.flows.compare_methods
    work_pool: {name: wurl}
