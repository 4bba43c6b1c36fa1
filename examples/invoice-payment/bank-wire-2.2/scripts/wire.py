def order(invoice):
    return {"to": "vendor-x", "amount": invoice["total"], "purpose": "billing", "memo": invoice["number"]}
